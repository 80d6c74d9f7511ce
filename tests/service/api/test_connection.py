import asyncio
import socket

import pytest

from melserve.service.api import connection


@pytest.mark.parametrize("option", [None, 9999], ids=["unknown-platform", "rejected-by-kernel"])
def test_missing_notsent_lowat_is_logged_once(monkeypatch, caplog, option):
    monkeypatch.setattr(connection, "TCP_NOTSENT_LOWAT", option)

    async def configure_connection(address):
        _, writer = await asyncio.open_connection(*address)
        connection.keep_little_unsent(writer.transport)
        writer.close()
        await writer.wait_closed()

    with socket.create_server(("127.0.0.1", 0)) as listener:
        for _ in range(2):
            asyncio.run(configure_connection(listener.getsockname()))
    assert caplog.text.count("cannot set TCP_NOTSENT_LOWAT") == 1
