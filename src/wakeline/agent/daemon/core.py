"""The daemon's main loop: receives offers of turns, decides which to claim, and runs each to its finish."""

import asyncio
import contextlib
import time
from collections.abc import Coroutine
from typing import Any

from wakeline.agent.client import Client, GatewayError
from wakeline.agent.daemon import protocol, run_lock
from wakeline.agent.daemon.check_commands import parse_checks
from wakeline.agent.daemon.checks import Checks
from wakeline.agent.daemon.execution import Execution, ExecutionContext
from wakeline.agent.daemon.leases import Leases
from wakeline.agent.daemon.offers import Offer, Offers
from wakeline.agent.daemon.places import Places
from wakeline.agent.daemon.settings import SHUTDOWN_GRACE_S, Settings
from wakeline.agent.daemon.shares import Shares
from wakeline.agent.daemon.stream import Frame, NewNotification, Stream
from wakeline.agent.daemon.sweeper import Sweeper
from wakeline.agent.daemon.takeover import report_dead_peers
from wakeline.agent.daemon.throttle import Pause, Throttle
from wakeline.agent.daemon.voice.engines import choose_engine
from wakeline.agent.runner import Runner
from wakeline.common.logs import log
from wakeline.errors import Forbidden, Unauthorized
from wakeline.wire.checks import RUN_CHECKS
from wakeline.wire.daemon import PEOPLE_LANE, ConnectionRegistered, Control, Paused


class Daemon:
    def __init__(self, url: str, key: str, runner: Runner, settings: Settings) -> None:
        limit = runner.turns_per_hour if settings.max_turns_per_hour is None else settings.max_turns_per_hour
        self._settings = settings
        self._client = Client(url, key)
        self._context = ExecutionContext(self._client, runner, Places(settings, runner), choose_engine(settings))
        self._directories = self._context.places.directories
        self._needs_workplaces = self._directories.depends_on_workplace
        self._throttle = Throttle(limit)
        self._shares = Shares(settings.concurrency, limit)
        self._offers = Offers()
        self._sweeper = Sweeper(
            self._client, self._offers, settings.sweep_s, self._start_turns, with_workplaces=self._needs_workplaces
        )
        self._leases = Leases(self._client, settings.lease_s, self._start_turns)
        directory = self._directories.default.path
        self._checks = Checks(self._client, parse_checks(settings.check, directory), directory)
        self._lock = run_lock.RunLock()
        self._connection_uuid = ""
        self._registered = asyncio.Event()
        self._executions: set[Execution] = set()
        """Each execution takes a concurrency slot, from its claim until the gateway has accepted its result."""
        self._running_by_session: dict[str, Execution] = {}
        """The executions whose runner has not yet ended, by session id."""
        self._claims_in_flight = 0
        self._pause_reported = False
        self._pause_timer: asyncio.TimerHandle | None = None
        self._tasks: set[asyncio.Task[None]] = set()
        self._ended: asyncio.Future[None] = asyncio.get_running_loop().create_future()

    async def run(self, stop: asyncio.Event) -> None:
        """Works until `stop` is set or the task is cancelled. Either way, running turns go back to the queue."""
        directories = self._directories
        stream = Stream(self._client, directories.named, directories.repository_names, self._settings.silence_s)
        run_lock.current.set(self._lock)
        next_directory = None if self._settings.worktree else directories.default.path
        async with self._client, self._leases.renewing(), self._context.runner.running(self._client, next_directory):
            listeners = [
                self._spawn(stream.follow(self._on_frame, self._sweeper.suspend)),
                self._spawn(self._sweeper.run()),
                self._spawn(self._checks.run()),
                self._spawn(self._context.places.maintain()),
                self._spawn(report_dead_peers(self._client, self._lock)),
                self._spawn(self._end_on(stop)),
                self._spawn(self._require_agent_key()),
                self._spawn(self._keep_runner_ready()),
            ]
            try:
                await self._ended
            except GatewayError as error:
                if error.status != 401:
                    raise
                raise Unauthorized(
                    f"The gateway at {self._client.url} does not accept this key: it is wrong, or was revoked. "
                    "Start the daemon with a current key of the agent"
                ) from None
            finally:
                for listener in listeners:
                    listener.cancel()
                await self._shut_down()

    async def _require_agent_key(self) -> None:
        """Fails if the key is a user's. Such a key opens the stream but never registers, so no turn would come."""
        await asyncio.sleep(2)
        while not self._connection_uuid:
            try:
                await protocol.pending_turns(self._client, "unregistered")
            except GatewayError as error:
                if error.status == 403 and error.code == Forbidden.code:
                    raise Forbidden("This is not an agent's key. A daemon needs the key of the agent it runs") from None
            await asyncio.sleep(5)

    async def _keep_runner_ready(self) -> None:
        await self._registered.wait()  # The runner's processes share the run lock, which is taken at registration.
        await self._context.runner.keep_ready()

    async def _end_on(self, stop: asyncio.Event) -> None:
        await stop.wait()
        if not self._ended.done():
            self._ended.set_result(None)

    async def _shut_down(self) -> None:
        if self._pause_timer:
            self._pause_timer.cancel()
        for execution in self._executions:
            execution.stop("shutdown")
        try:
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=SHUTDOWN_GRACE_S)
        finally:
            for execution in self._executions:
                log.warning("left unfinished; it will run again", turn=execution.turn_uuid)
            # The run lock is kept while a runner is still going, so that no other daemon takes its turn over.
            if not self._executions:
                self._lock.release()
            for task in self._tasks:
                task.cancel()
            if self._tasks:
                await asyncio.wait(self._tasks, timeout=1)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._on_task_done)
        return task

    def _on_task_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()) and not self._ended.done():
            self._ended.set_exception(error)

    def _on_frame(self, frame: Frame) -> None:
        match frame:
            case ConnectionRegistered():
                log.info("connected", gateway=self._client.url)
                if frame.agent_uuid and not self._connection_uuid:
                    self._lock.hold(frame.agent_uuid, frame.connection_uuid)
                self._connection_uuid = frame.connection_uuid
                self._registered.set()
                self._leases.register(frame)
                self._sweeper.resume(frame.connection_uuid)
                self._checks.claim_soon(frame.connection_uuid)
            case Control() if frame.target_connection_uuid == self._connection_uuid:
                self._on_control(frame)
            case NewNotification(turn_uuid=str(turn_uuid)):
                self._sweeper.read(turn_uuid)

    def _on_control(self, control: Control) -> None:
        if control.command == "sweep":
            self._sweeper.sweep_now()
        elif control.command == RUN_CHECKS:
            self._checks.claim_soon(self._connection_uuid)
        elif control.command != "deliver_turn":
            for execution in self._executions:
                if execution.turn_uuid == control.turn_uuid and control.command == "interrupt":
                    execution.stop("user")
                elif execution.turn_uuid == control.turn_uuid and control.command in ("steer", "follow_up"):
                    execution.steer()
                elif execution.turn_uuid == control.turn_uuid and control.command == "diff":
                    execution.request_diff()
        elif control.session_id is None or control.attempt is None:
            self._sweeper.read(control.turn_uuid)
        elif self._needs_workplaces and control.session_id not in self._running_by_session:
            # A wake does not name the workplace. One sweep serves many machines' turns, so no person waits behind them.
            if control.lane in (None, PEOPLE_LANE):
                self._sweeper.read(control.turn_uuid)
            else:
                self._sweeper.sweep_now()
        elif self._offers.add(Offer.of(control)):
            if control.session_id in self._running_by_session:
                # The gateway thinks that this session is idle, so the lease of the turn running here may be lost.
                self._leases.renew_now()
            self._start_turns()

    def _start_turns(self) -> None:
        if self._ended.done():
            return
        while self._offers and len(self._executions) < self._settings.concurrency and self._may_claim():
            running = (it.offer.lane for it in self._executions)
            lanes = self._shares.order(self._offers.lanes, running, self._claims_in_flight)
            offer = self._offers.take(lanes, self._can_start)
            if not offer:
                break
            execution = self._running_by_session[offer.session_id] = Execution(
                self._context, offer, self._connection_uuid
            )
            self._executions.add(execution)
            self._claims_in_flight += 1
            self._spawn(self._execute(execution))
        if self._leases.paused and not self._executions and not self._throttle.current_pause():
            self._leases.show_pause(None)
        self._leases.show_people_only(self._shares.people_only)
        # The next sweep waits for claims in flight, whose turns would otherwise fill its page again.
        if not self._claims_in_flight and self._offers.ran_dry():
            self._sweeper.sweep_now()

    def _may_claim(self) -> bool:
        if pause := self._throttle.current_pause():
            self._wait_out_pause(pause)
            return False
        if self._leases.in_doubt:
            return False
        return self._throttle.has_room(self._claims_in_flight)

    def _can_start(self, offer: Offer) -> bool:
        if offer.session_id in self._running_by_session:
            return False
        needed_by = self._directories.exclusive_path
        path = needed_by(offer.workplace)
        return not path or all(needed_by(other.offer.workplace) != path for other in self._running_by_session.values())

    def _wait_out_pause(self, pause: Pause) -> None:
        if self._pause_timer:
            self._pause_timer.cancel()
        self._pause_timer = asyncio.get_running_loop().call_later(pause.until - time.monotonic(), self._start_turns)
        self._leases.show_pause(pause.reason[:2000])
        if not self._pause_reported:
            self._pause_reported = True
            log.warning("paused", reason=pause.reason)
            self._spawn(self._report_pause(pause.reason))

    async def _report_pause(self, reason: str) -> None:
        with contextlib.suppress(GatewayError):
            paused = Paused(connection_uuid=self._connection_uuid, reason=reason[:2000])
            await protocol.report_pause(self._client, paused)

    async def _execute(self, execution: Execution) -> None:
        offer = execution.offer
        claimed = await execution.claim()
        self._claims_in_flight -= 1
        if claimed:
            if not claimed.probe:
                self._count_start(offer)
            self._leases.hold(execution)
            self._start_turns()
            await execution.run(claimed)
            # A probe (an attempt that tests a paused agent) counts only if it succeeds. Otherwise failed probes would
            # use up the hourly limit and prolong the pause.
            if claimed.probe and not execution.interrupted:
                self._count_start(offer)
        del self._running_by_session[offer.session_id]
        if claimed:
            self._update_pause(execution)
            await execution.finish()
            self._leases.drop(execution)
        self._executions.discard(execution)
        # A turn that did not end can come back under the same attempt: after a pause, or when an admin retries it.
        if not claimed or execution.interrupted:
            self._offers.release(offer)
        if claimed and execution.unavailable:
            self._offers.add(offer)
        self._start_turns()

    def _count_start(self, offer: Offer) -> None:
        self._throttle.count_start()
        self._shares.count_start(offer.lane)

    def _update_pause(self, execution: Execution) -> None:
        if problem := execution.unavailable:
            self._throttle.pause(str(problem), problem.retry_in_s or self._settings.pause_s)
        elif not execution.interrupted and not self._throttle.current_pause():
            self._leases.show_pause(None)
            if not self._offers:
                self._pause_reported = False  # Admins are told of one pause per backlog of turns.
