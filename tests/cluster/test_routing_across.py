import pytest
from msgspec.structs import replace

from protocol.heartbeat import Holding
from protocol.jobs import Cancel, Job, Tokens
from protocol.orders import Arrange
from server.routing.machine import Machine
from server.routing.wants import Pin
from tests.cluster.networks import Network, is_whole
from tests.server.pools import long_prompt


def test_a_client_on_one_is_served_by_a_machine_on_another():
    network = Network()
    a, b = network.nodes
    network.connect(b, "far")
    answer = a.ask(12)
    network.wait(4)
    assert is_whole(answer)
    assert [segment.machine_id for segment in answer.segments] == ["far"]


def test_lost_packets_are_repaired_without_a_failover():
    network = Network(seed=3)
    a, b = network.nodes
    network.connect(b, "far")
    network.loss, answer = 0.2, a.ask(200)
    network.wait(60)
    assert is_whole(answer)
    assert len(answer.segments) == 1


def test_a_long_gap_becomes_a_failover_for_which_the_machine_is_not_blamed():
    network = Network()
    a, b = network.nodes
    far = network.connect(b, "far")
    answer = a.ask(60)
    network.wait(2)
    network.connect(a, "near")
    network.cut = {b}
    network.wait(20)
    assert is_whole(answer)
    assert [(s.machine_id, s.failed) for s in answer.segments] == [("far", False), ("near", False)]
    assert isinstance(far.heard[-1], Cancel)
    assert not b.closed
    network.cut = set()
    network.wait(1)
    assert set(a.relay.machines) == set(b.relay.machines) == {"far", "near"}


def test_an_answer_outlasts_a_dead_coordinators_machines_coming_over_one_by_one():
    network = Network()
    a, b = network.nodes
    names = [f"machine{n}" for n in range(20)]
    workers = [network.connect(b, name) for name in names]
    answer = a.ask(40)
    network.wait(2)
    network.cut = {b}
    for worker in workers:
        worker.frozen = True
    network.wait(1)
    while (name := a.where(answer)) in a.mirrors.by_id:
        network.connect(a, name, takes_jobs=False)
    network.connect(a, "fresh")
    network.wait(12)
    assert is_whole(answer)
    assert len(answer.segments) == 2


def test_a_frozen_machine_is_found_out_and_blamed_from_afar():
    network = Network()
    a, b = network.nodes
    far = network.connect(b, "far")
    answer = a.ask(40)
    network.wait(2)
    network.connect(b, "other")
    far.frozen = True
    network.wait(15)
    assert is_whole(answer)
    assert [(s.machine_id, s.failed) for s in answer.segments] == [("far", True), ("other", False)]


def test_a_machines_record_at_home_counts_other_coordinators_jobs():
    network = Network()
    a, b = network.nodes
    far = network.connect(b, "far")
    for _ in range(3):
        a.ask(2)
    network.wait(2)
    for _ in range(3):
        b.hosting.on_heartbeat(far.machine, far.machine.heartbeat, b.now_s)
        network.deliver()
    for node in network.nodes:
        assert node.relay.machines["far"].record.reliability.successes == pytest.approx(101, 1e-4)


def test_a_false_frame_gets_its_machine_expelled_by_its_home():
    network = Network()
    a, b = network.nodes
    far = network.connect(b, "far")
    answer = a.ask(8)
    network.deliver()
    network.connect(a, "near")
    far.say(Tokens(far.heard[0].attempt, 0, [10**8]))
    b.hosting.on_heartbeat(far.machine, far.machine.heartbeat, b.now_s)
    network.wait(4)
    assert b.closed == [("far", "a token outside the vocabulary")]
    assert set(a.relay.machines) == {"near"}
    assert is_whole(answer)


def test_the_later_link_of_a_machine_wins_everywhere_whatever_the_clocks_say():
    network = Network(size=3)
    a, b, c = network.nodes
    b.skew_ms = -60_000
    network.connect(a, "moving")
    network.wait(1)
    later = network.connect(b, "moving")
    assert (a.closed, b.closed) == ([("moving", None)], [])
    answers = [a.ask(4), c.ask(4)]
    network.wait(2)
    assert all(map(is_whole, answers))
    assert sum(isinstance(order, Job) for order in later.heard) == 2


def test_a_greeting_that_was_given_up_and_is_admitted_late_displaces_no_working_link():
    network = Network()
    a, b = network.nodes
    worker = network.connect(b, "moving")
    answer = a.ask(40)
    network.wait(1)
    late = Machine("moving", "other", ("generate",), lambda _: None)
    a.hosting.arrive(late)
    a.relay.add(late, a.now_s)
    network.deliver()
    a.disconnect(late)
    b.hosting.on_heartbeat(worker.machine, worker.machine.heartbeat, b.now_s)
    network.deliver()
    network.wait(12)
    assert not b.closed
    assert Cancel(worker.heard[0].attempt) in worker.heard
    assert is_whole(answer)


def test_a_followers_clients_make_room_for_the_leaders_probe_of_a_busy_machine():
    network = Network()
    leader, home = network.nodes
    network.connect(home, "doubted", slots=2)
    crowd = [home.ask(10 + n % 7, member=f"member{n}") for n in range(40)]
    network.deliver()
    machine = leader.relay.machines["doubted"]
    probe = leader.ask(4, batch=True, pin=Pin("doubted", machine.heartbeat.models[0].variant))
    machine.awaits_probe = True
    network.wait(10)
    assert is_whole(probe)
    assert crowd[-1].finish is None
    machine.awaits_probe = False
    network.wait(75)
    assert all(map(is_whole, crowd))


def test_a_home_knows_whether_the_others_still_have_answers():
    network = Network()
    a, b = network.nodes
    network.connect(b, "far")
    a.ask(8)
    network.wait(1)
    assert (a.loads.others_have_answers, b.loads.others_have_answers) == (False, True)
    network.wait(3)
    assert not b.loads.others_have_answers


def test_what_a_home_knows_of_a_machine_reaches_the_others():
    network = Network()
    a, b = network.nodes
    far = network.connect(b, "far").machine
    b.relay.mark(far, b.now_s, trusted=True, drained=True)
    b.hosting.on_heartbeat(far, replace(far.heartbeat, region="north"), b.now_s)
    network.deliver()
    mirror = a.relay.machines["far"]
    assert (mirror.trusted, mirror.drained, mirror.region) == (True, True, "north")


def test_slots_that_another_coordinator_has_filled_are_not_filled_again():
    network = Network(size=3)
    worker = network.connect(network.nodes[0], "shared", slots=4)
    answers = []
    for node in network.nodes * 2:
        answers.append(node.ask(4))
        network.deliver()
    assert len(worker.jobs) == 4
    network.wait(3)
    assert all(map(is_whole, answers))
    assert not any(
        lane.guests.jobs
        for n in network.nodes
        for lane in n.relay.fleet.lanes_for(answers[0].model)
    )


def test_a_conversations_next_turn_finds_its_cache_from_another_coordinator():
    network = Network()
    a, b = network.nodes
    for number in range(8):
        network.connect(a, f"machine{number}")
    for word in range(1, 5):
        first = a.ask(2, prompt=long_prompt(4000, word=word))
        network.wait(1)
        second = b.ask(2, prompt=long_prompt(4000, 4100, word=word))
        assert b.where(second) == first.segments[0].machine_id
        assert b.relay.dispatcher.placed[second][1].prefilled > 3900


def test_a_busy_home_cannot_keep_its_machine_from_another_coordinators_clients():
    network = Network()
    a, b = network.nodes
    worker = network.connect(a, "shared", slots=4)
    crowd = [a.ask(20 + n % 7, member=f"member{n}") for n in range(100)]
    network.deliver()
    guest = b.ask(8)
    network.wait(15)
    assert is_whole(guest)
    assert len(guest.segments) == 1
    assert crowd[-1].finish is None
    assert worker.most_jobs <= 6


def test_a_job_queued_behind_another_coordinators_is_no_stalled_worker():
    network = Network()
    a, b = network.nodes
    network.connect(b, "shared", slots=1)
    answers = [b.ask(120), a.ask(4)]  # at the same moment
    network.wait(35)
    assert all(map(is_whole, answers))
    assert not any(segment.failed for answer in answers for segment in answer.segments)


def test_a_batchs_lines_give_way_to_another_coordinators_live_request():
    network = Network()
    a, b = network.nodes
    network.connect(a, "shared", slots=2)
    lines = [a.ask(200, batch=True) for _ in range(2)]
    network.wait(2)
    assert all(line.tokens for line in lines)
    live = b.ask(8)
    network.wait(4)
    assert is_whole(live)


def test_only_the_leader_places_models_and_it_does_so_for_everybodys_demand():
    network = Network()
    _, other = network.nodes
    other.leads = False
    network.connect(other, "warm")
    cold = network.connect(other, "cold", holding=Holding.STORED)
    network.wait(30)
    assert not cold.heard
    other.ask(4)
    network.wait(30)
    assert [type(order) for order in cold.heard] == [Arrange]


def test_machines_that_are_withdrawn_together_cost_an_answer_one_move():
    network = Network()
    a, b = network.nodes
    machines = [network.connect(b, f"machine{n}").machine for n in range(20)]
    answer = a.ask(8)
    b.hosting.withdraw(machines)
    for machine in machines:
        b.disconnect(machine, blame=False)
    network.deliver()
    network.connect(a, "machine0")
    network.wait(4)
    assert is_whole(answer)
    assert len(answer.segments) == 2


@pytest.mark.parametrize("seed", range(12))
def test_every_answer_is_whole_whatever_is_lost_cut_or_moved(seed):
    network, answers = Network(size=3, seed=seed), []
    rng, nodes = network.rng, network.nodes
    for number in range(6):
        network.connect(nodes[number % 3], f"machine{number}")
    for _ in range(60):
        answers.append(rng.choice(nodes).ask(rng.randrange(1, 30)))
        network.loss = rng.choice([0, 0, 0.3])
        if rng.random() < 0.15:
            network.cut = set() if network.cut else {rng.choice(nodes)}
        if rng.random() < 0.2:
            worker = rng.choice([each for each in network.workers if each.is_linked])
            worker.frozen = True
            if rng.random() < 0.5:
                worker.node.disconnect(worker.machine)
            home = rng.choice([n for n in nodes if not worker.is_linked or n is not worker.node])
            here = home.relay.machines.get(worker.machine.id)
            if here and here.id not in home.mirrors.by_id:
                home.disconnect(here)
            network.connect(home, worker.machine.id)
        network.wait(1)
    network.loss, network.cut = 0, set()
    network.wait(40)
    for answer in answers:  # one that is cut off from every machine may say so
        assert is_whole(answer) or answer.error.code == "no_machine"
    assert sum(map(is_whole, answers)) >= 55
    assert len({frozenset(node.relay.machines) for node in nodes}) == 1
    assert sum(len(node.relay.machines) - len(node.mirrors.by_id) for node in nodes) == 6
    assert not any(node.relay.answers for node in nodes)
    assert not any(lane.jobs for n in nodes for lane in n.relay.fleet.lanes_for(answers[0].model))
