"""Leased delivery overrides private parts of kombu and Celery. These tests fail when one changes.

After an upgrade, read the changed source beside fleetcrew/queue/transport.py or workers/, run the
fault tests, and only then record the new digest.
"""

import hashlib
import inspect

import kombu.transport
import pytest
from celery.backends.redis import RedisBackend
from celery.worker.consumer import Consumer
from celery.worker.request import Request
from kombu.transport import redis, virtual

RELIED_ON = {
    redis.Channel._brpop_start: "06723d707ddf",
    redis.Channel._brpop_read: "c42518699709",
    redis.Channel.basic_consume: "34e0da85e689",
    redis.Channel.close: "101e9b9cdad4",
    redis.Channel._queue_bind: "29b73e023af6",
    redis.Channel._refresh_bindings: "79b1a05c13ee",
    redis.Channel._size: "7cc839b42fdc",
    RedisBackend._set: "93cac55f65fd",
    redis.MultiChannelPoller: "0530f30a9dec",
    virtual.QoS: "f884d8db8d64",
    virtual.Channel.basic_consume: "0fec96269493",
    virtual.Transport._deliver: "799e242f3ec5",
    kombu.transport.get_transport_cls: "6d820a6e75dd",
    Consumer.on_close: "e96d425dce0a",
    Consumer.on_send_event_buffered: "0429cadc8bf9",
    Consumer._flush_events: "2f39dd241651",
    Request.__init__: "efdf47149cde",
    Request.on_failure: "21736ec661cd",
    Request.on_timeout: "3d26ce896008",
    Request._announce_revoked: "a34ab36ca94d",
}


def digest(code):
    return hashlib.sha256(inspect.getsource(code).encode()).hexdigest()[:12]


@pytest.mark.parametrize("code", RELIED_ON, ids=lambda code: code.__qualname__)
def test_the_code_that_we_build_on_is_the_code_that_was_read(code):
    assert digest(code) == RELIED_ON[code]
