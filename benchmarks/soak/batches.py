"""A client that keeps a batch running, and checks at the end that each line ran once."""

import asyncio
import json
import time
from dataclasses import replace
from typing import Any

from benchmarks.soak.clients import Client, accepted
from benchmarks.soak.dialects import CHAT, Reading
from benchmarks.soak.exchange import Ending, Exchange
from benchmarks.soak.question import Question

CALL, LINE = "batch call", "batch line"

_LINES = 12
_PATIENCE_S = 180.0
_OVER = ("completed", "failed", "expired", "cancelled")


class BatchClient:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._files: dict[str, list[Question]] = {}
        self._began_s: dict[str, float] = {}

    async def take_turn(self) -> None:
        questions = [
            replace(self._client.question(), dialect=CHAT, stream=False, may_be_begun_twice=True)
            for _ in range(_LINES)
        ]
        text = "".join(
            json.dumps({"custom_id": str(at), "method": "POST", "url": CHAT.path, "body": q.body})
            + "\n"
            for at, q in enumerate(questions)
        )
        upload = {"files": {"file": ("in.jsonl", text.encode())}, "data": {"purpose": "batch"}}
        if file := await self._call("POST", "/v1/files", **upload):
            self._files[file["id"]], self._began_s[file["id"]] = questions, time.monotonic()
            body = {"input_file_id": file["id"], "endpoint": CHAT.path, "completion_window": "24h"}
            if batch := await self._call("POST", "/v1/batches", json=body):
                await self._wait_for(batch)

    async def collect(self) -> None:
        """From the pool's list, which also has any batch whose making was cut."""
        client, after = self._client, {"limit": "100"}
        while page := (await client.http.get("/v1/batches", params=after)).json()["data"]:
            after["after"] = page[-1]["id"]
            for listed in page:
                await self._check(await self._wait_for(listed))

    async def _check(self, batch: Any) -> None:
        client, lines = self._client, list[Any]()
        for file_id in filter(None, (batch["output_file_id"], batch["error_file_id"])):
            content = await client.http.get(f"/v1/files/{file_id}/content")
            lines += map(json.loads, content.raise_for_status().content.splitlines())
        began_s = self._began_s[batch["input_file_id"]]
        for at, question in enumerate(self._files[batch["input_file_id"]]):
            exchange = Exchange(LINE, client.key_id, client.chat.name, began_s, time.monotonic())
            results = [line for line in lines if line["custom_id"] == str(at)]
            if len(results) != 1:
                exchange.detail = f"it has {len(results)} results, in a batch {batch['status']}"
            elif (response := results[0]["response"]) and response["status_code"] == 200:
                exchange.end(Ending.WHOLE)
                CHAT.read(reading := Reading(), response["body"])
                question.judge(reading, exchange)
            else:
                exchange.end(Ending.REFUSED, json.dumps(results[0]["error"] or response["body"]))
            client.log.append(exchange)

    async def _wait_for(self, batch: Any) -> Any:
        deadline_s = time.monotonic() + _PATIENCE_S
        while batch["status"] not in _OVER and time.monotonic() < deadline_s:
            await asyncio.sleep(1)
            batch = await self._call("GET", f"/v1/batches/{batch['id']}") or batch
        return batch

    async def _call(self, method: str, path: str, **request: Any) -> Any:
        client = self._client
        async with client.exchanging(CALL, client.chat) as exchange:
            if await accepted(
                reply := await client.http.request(method, path, **request), exchange
            ):
                return reply.json()
        return None
