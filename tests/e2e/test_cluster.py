"""Two coordinators on real PostgreSQL and NATS, behind nginx as deploy/ configures it."""

import threading
from concurrent.futures import ThreadPoolExecutor

import httpx2
import openai
import pytest
from playwright.sync_api import expect

from benchmarks.cluster.pool import running_cluster
from benchmarks.cluster.programs import listens
from benchmarks.soak.dialects import RESPONSES
from benchmarks.soak.model import Model
from protocol.handshake import Refusal, Welcome
from tests.support import batch_client
from tests.support.browser import chromium
from tests.support.cluster import LONG_ANSWER_TOKENS, scene_in
from tests.support.console import go, row, signed_in
from tests.support.helpers import eventually, if_installed, not_on_windows
from tests.support.scripted_agent import ScriptedAgent

pytestmark = not_on_windows("its machines are forked, and its coordinators are sent signals")


@pytest.fixture(scope="module")
def cluster(tmp_path_factory, shared_store, smollm):
    folder, flags = tmp_path_factory.mktemp("cluster"), ["--model", smollm.name]
    with if_installed(), running_cluster(folder, shared_store.root, flags) as cluster:
        yield cluster
        for coordinator in cluster.coordinators:
            assert not any(text in coordinator.said for text in ("Traceback", "s3cret"))


@pytest.fixture
def scene(cluster, shared_store, smollm):
    """Both coordinators run and know each other, and no machine is left from another test."""
    with scene_in(cluster, Model.on(smollm, shared_store)) as scene:
        for coordinator in cluster.coordinators:
            if not coordinator.running:
                coordinator.start()
        eventually(lambda: [machines_seen(scene, c) for c in cluster.coordinators] == [[0, 0]] * 2)
        yield scene


def machines_seen(scene, coordinator):
    return [each["machines"] for each in scene.seen_by(coordinator)]


def test_a_client_on_one_is_served_by_an_agent_on_the_other(cluster, scene):
    one, other = cluster.coordinators
    machine = scene.machine_on(other)
    eventually(lambda: machines_seen(scene, one) == [0, 1])
    answer_id = scene.ask(one.origin).removeprefix("chatcmpl-")
    served_by = cluster.sql(f"SELECT machine_id FROM segments WHERE answer_id = '{answer_id}'")
    assert set(served_by) == {(machine.gauges.machine_id.decode(),)}


def test_a_followers_console_has_the_leaders_pages_and_lists_both(cluster, scene):
    eventually(lambda: any(each["leads"] for each in scene.seen_by(cluster.coordinators[0])))
    (follower,) = (each for each in cluster.coordinators if not scene.seen_by(each)[0]["leads"])
    with chromium() as browser, signed_in(browser, follower.origin, cluster.api_key) as page:
        go(page, "alerts")
        expect(page.locator("main")).to_contain_text("Webhook")
        go(page, "settings")
        expect(row(page, "answering this page")).to_contain_text("Follows")
        expect(row(page, "Leads")).to_be_visible()
        expect(page.get_by_role("switch", name="Open to other computers")).to_be_hidden()


def test_a_single_use_invite_lets_in_one_of_two_who_try_at_once(cluster, scene):
    link, together = scene.invite(), threading.Barrier(2)

    def join(coordinator):
        with ScriptedAgent(link, coordinator.origin) as agent:
            together.wait()
            return type(agent.greet())

    with ThreadPoolExecutor() as threads:
        assert set(threads.map(join, cluster.coordinators)) == {Welcome, Refusal}


def test_a_key_revoked_on_one_ends_its_stream_on_the_other_and_works_no_more(cluster, scene):
    one, other = cluster.coordinators
    scene.machine_on(other)
    key = cluster.call("POST", "/admin/keys", {"name": "brief"}, one.origin)
    stream = scene.stream(other.origin, key["api_key"])
    with cluster.client(one.origin) as http:
        http.delete(f"/admin/keys/{key['id']}").raise_for_status()
    assert "revoked" in stream.read_all().error
    with cluster.client(other.origin, key["api_key"]) as http:
        assert http.get("/v1/models").status_code == 401


def test_a_conversation_goes_on_at_either(cluster, scene):
    one, other = cluster.coordinators
    scene.machine_on(one)
    scene.hurry()
    earlier, previous = (), None
    for coordinator in (one, other, one):
        question = scene.question(RESPONSES, earlier=earlier)
        previous = scene.ask(
            coordinator.origin, question, previous_response_id=previous, store=True
        )
        earlier = (*earlier, *question.words, *question.answer)


def test_a_batch_made_on_either_runs_once(cluster, scene):
    scene.machine_on(cluster.coordinators[0])
    scene.hurry()
    key = cluster.call("POST", "/admin/keys", {"name": "batches"})
    clients = [
        openai.OpenAI(base_url=f"{coordinator.origin}/v1", api_key=key["api_key"], max_retries=0)
        for coordinator in cluster.coordinators
    ]
    questions = [scene.question() for _ in range(6)]
    batches = [batch_client.submit(client, [q.body for q in questions]) for client in clients]
    for reader, batch in zip(reversed(clients), batches, strict=True):
        lines = batch_client.lines_in(reader, batch_client.ended(reader, batch).output_file_id)
        lines.sort(key=lambda line: line["custom_id"])
        texts = [line["response"]["body"]["choices"][0]["message"]["content"] for line in lines]
        assert texts == [scene.model.spell(question.answer) for question in questions]
    paid = f"SELECT count(*) FROM answers WHERE key_id = '{key['id']}' AND charged_nanos > 0"
    assert cluster.sql(paid) == [(12,)]


def test_a_stream_between_them_outlasts_restarts_of_nats_and_postgresql(cluster, scene):
    one, other = cluster.coordinators
    scene.machine_on(other)
    stream = scene.stream(one.origin)
    cluster.nats.kill()
    cluster.nats.start()
    cluster.postgres.stop()
    cluster.postgres.start()
    scene.hurry()
    assert stream.ends_right()
    assert scene.billed_tokens(stream.id) == LONG_ANSWER_TOKENS


def test_a_rolling_restart_behind_nginx_breaks_no_stream_and_no_conversation(cluster, scene):
    for coordinator in cluster.coordinators:
        scene.machine_on(coordinator)
    scene.hurry()
    first = scene.question(RESPONSES)
    previous = scene.ask(cluster.coordinators[0].origin, first, store=True)
    for coordinator in cluster.coordinators:
        scene.hurry(False)
        streams = [scene.stream(origin) for origin in (None, None, coordinator.origin)]
        coordinator.terminate()
        eventually(lambda: not listens(coordinator.port))  # noqa: B023
        streams += [scene.stream(None), scene.stream(None)]
        scene.hurry()
        for stream in streams:
            assert stream.ends_right()
            assert scene.billed_tokens(stream.id) == LONG_ANSWER_TOKENS
        assert coordinator.wait() == 0
        coordinator.start()
    second = scene.question(RESPONSES, earlier=(*first.words, *first.answer))
    scene.ask(None, second, previous_response_id=previous)


def test_when_the_leader_dies_the_other_takes_its_agents_its_holds_and_its_lease(cluster, scene):
    (dying,) = eventually(lambda: [c for c in cluster.coordinators if scene.seen_by(c)[0]["leads"]])
    (other,) = (coordinator for coordinator in cluster.coordinators if coordinator is not dying)
    scene.machine_on(dying)
    cut, going_on = scene.stream(dying.origin), scene.stream(other.origin)
    eventually(lambda: (cut.id,) in cluster.sql("SELECT id FROM holds"))
    dying.kill()
    with pytest.raises(httpx2.TransportError):
        cut.read_all()
    scene.hurry()
    assert going_on.ends_right()
    scene.ask(None)

    eventually(lambda: not cluster.sql("SELECT id FROM holds"))
    assert cluster.sql(f"SELECT charged_nanos FROM answers WHERE id = '{cut.id}'") == [(0,)]
    assert scene.billed_tokens(going_on.id) == LONG_ANSWER_TOKENS
    eventually(lambda: [(c["leads"], c["machines"]) for c in scene.seen_by(other)] == [(True, 1)])
    assert cluster.call("GET", "/admin/ledger/disagreements") == []


def test_when_both_are_stopped_a_machines_home_waits_for_the_others_answer(cluster, scene):
    one, home = cluster.coordinators
    scene.machine_on(home)
    stream = scene.stream(one.origin)
    one.terminate()
    eventually(lambda: scene.seen_by(home)[1]["draining"])
    home.terminate()
    for _ in range(30):  # three seconds' worth, in which its home would have ended
        stream.read_more()
    scene.hurry()
    assert stream.ends_right()
    assert [coordinator.wait() for coordinator in (one, home)] == [0, 0]
