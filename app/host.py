"""Runs a pool on this computer: a coordinator and, unless it only serves, a local agent."""

import asyncio
import contextlib
from collections.abc import Callable
from dataclasses import asdict, replace

import msgspec

from agent_core.control import control_channel
from agent_core.home import Home
from agent_core.lending.rig import Rig
from agent_core.models.tending import tended
from agent_core.owner.wishes import Wishes, capped_store
from agent_core.pool.membership import host_name
from agent_core.reporter import Reporter
from app import pool_cluster, stopping
from app.pool_life import PoolLife, PoolReady
from app.pool_models import devices_to_choose_for, models_to_add
from app.pool_settings import write_settings
from app.pool_start import (
    HostOptions,
    Preparation,
    amend_settings,
    certificate_of,
    listen,
    opening_of,
    settings_for,
)
from app.pool_supplier import ModelSupplier
from app.running import run_until_stopped
from server.coordinator import Coordinator, PoolConfig
from server.entrance import Entrance
from server.interpreter import return_free_memory, tune_for_serving
from server.keeping.swap import Swap
from server.peers import nats_url
from server.storage import models


def host_pool(
    home: Home, options: HostOptions, reporter: Reporter, on_ready: Callable[[PoolReady], None]
) -> None:
    if nats := nats_url():
        pool_cluster.require_drivers()
    with contextlib.ExitStack() as stack:
        stack.enter_context(home.only_one("coordinator"))
        if options.lending:
            stack.enter_context(home.only_one("agent"))
        Swap(home.pool).recover()
        settings = settings_for(home, options)
        listener = stack.enter_context(contextlib.closing(listen(settings, options.port)))
        listener.certificate = certificate_of(settings, reporter)
        listener.trusted_proxies = settings.trusted_proxies
        opening = replace(opening_of(settings), app_url=settings.app_url or None)
        entrance = Entrance(
            listener, opening, lambda chosen: amend_settings(home, **asdict(chosen))
        )
        rig = Rig(home, options.lending, reporter) if options.lending else None

        wishes = rig.wishes if rig else Wishes(home, "always", {})
        store = rig.store if rig else capped_store(home, wishes, reporter)
        tune_for_serving()
        coordinator = Coordinator(
            PoolConfig(
                home.pool,
                settings.name or host_name(),
                (listener.loopback,),
                store.locate,
                settings.routing,
                options.economy,
                options.currency,
                entrance,
                ModelSupplier(home),
                nats,
            )
        )
        stack.callback(coordinator.database.close)
        if seat := coordinator.seat:
            stack.callback(lambda: asyncio.run(seat.leave()))
        with coordinator.database.transaction() as db:
            pinned = models.listing(db)
        preparation = Preparation(reporter)
        answering = control_channel(home, lambda _: preparation.status())
        with tended(wishes), answering if rig else contextlib.nullcontext():
            new = models_to_add(
                options.models, pinned, lambda: devices_to_choose_for(home, rig), store, preparation
            )
        fingerprint = coordinator.key.fingerprint
        write_settings(
            home, msgspec.structs.replace(settings, port=listener.port, fingerprint=fingerprint)
        )

        drain_s = pool_cluster.DRAIN_S if nats and options.drain_s is None else options.drain_s
        stopping.note_drain(home, drain_s)
        return_free_memory()
        life = PoolLife(home, coordinator, entrance, rig, drain_s)
        run_until_stopped(lambda drain: life.run(new, pinned, on_ready, drain))
