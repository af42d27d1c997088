"""The life of the daemon: start, reload on SIGHUP, and stop on SIGTERM."""

import asyncio
import logging
import os
import signal
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from fieldhand.actors.storage import ledger
from fieldhand.actors.storage.store import NewerFormat, check_format
from fieldhand.config.errors import ConfigError, Invalid
from fieldhand.config.gateway import Configuration, Http
from fieldhand.ui_api.api.listener import Listener
from fieldhand.ui_api.data_folder import DataFolder
from fieldhand.ui_api.gateway import Gateway

log = logging.getLogger(__name__)


class Daemon:
    def __init__(self, folder: DataFolder, load: Callable[[], Configuration]) -> None:
        self._folder = folder
        self._load = load
        self._signals: asyncio.Queue[int] = asyncio.Queue()
        self.gateway: Gateway
        self.listener: Listener

    @asynccontextmanager
    async def started(self) -> AsyncIterator["Daemon"]:
        loop = asyncio.get_running_loop()
        for number in (signal.SIGHUP, signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, self._signals.put_nowait, number)
        configuration = self._load()
        async with AsyncExitStack() as stack:
            stack.enter_context(self._folder.locked())
            try:
                check_format(self._folder.path / "ledger", ledger.FORMAT)
            except NewerFormat as error:
                raise Invalid(str(error)) from None
            self._token = self._folder.admin_token()
            self.listener = Listener(configuration.http)
            self.gateway = Gateway(self._folder.path)
            await self.gateway.start(configuration)
            stack.push_async_callback(self.gateway.stop)
            await asyncio.sleep(0)  # the scan hosts start while the HTTP stack is imported
            await self._listen()
            stack.push_async_callback(lambda: self.listener.stop())
            stack.callback(asyncio.create_task(_feed_watchdog()).cancel)
            notify_systemd("READY=1")
            yield self
            notify_systemd("STOPPING=1")

    async def run_until_stopped(self) -> None:
        while await self._signals.get() == signal.SIGHUP:
            await self._reload()
        log.info("stopping")

    async def _reload(self) -> None:
        try:
            configuration = await asyncio.to_thread(self._load)
            await self._move_listener(configuration.http)
        except (ConfigError, Invalid) as error:
            self.gateway.reload_error = str(error)
            log.error("the reload is refused, and the running configuration stays:\n%s", error)
            return
        await self.gateway.apply(configuration)
        self.gateway.reload_error = ""
        log.info("the configuration is reloaded")

    async def _move_listener(self, settings: Http) -> None:
        if settings == (old := self.listener.settings):
            self.listener.renew_certificate()
            return
        await self.listener.stop()
        try:
            self.listener = Listener(settings)
        except Invalid:
            self.listener = Listener(old)
            raise
        finally:
            await self._listen()

    async def _listen(self) -> None:
        from fieldhand.ui_api.api.app import create_app

        await self.listener.serve(create_app(self.gateway, self._token))
        try:
            self._folder.note_address(self.listener.url, self.listener.settings.cert_file)
        except OSError as error:
            log.error("commands on this box will need FIELDHAND_URL: %s", error)
        log.info("agent %s is listening on %s", self.gateway.door.agent.id, self.listener.url)


def notify_systemd(state: str) -> None:
    if address := os.environ.get("NOTIFY_SOCKET"):
        with (
            socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM | socket.SOCK_NONBLOCK) as sender,
            suppress(OSError),
        ):
            sender.sendto(state.encode(), "\0" + address[1:] if address[0] == "@" else address)


async def _feed_watchdog() -> None:
    """From the core's loop, which in turn watches every child."""
    while microseconds := int(os.environ.get("WATCHDOG_USEC", "0")):
        notify_systemd("WATCHDOG=1")
        await asyncio.sleep(microseconds / 3e6)
