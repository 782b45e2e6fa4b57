"""The closed channel on a real server, with consumers in processes of their own."""

import multiprocessing
import time

import pytest
import redis

from fleetcrew.errors import JobError
from fleetcrew.queue import channel
from fleetcrew.queue.channel import ChannelClosed, Delivery, NoBatch, Outcome, Receiver, Sender
from tests.support.redis_server import RedisServer
from tests.support.waiting import until

processes = multiprocessing.get_context("spawn")
BRIEF = 0.05


@pytest.fixture
def server(tmp_path):
    server = RedisServer(tmp_path)
    yield server
    leaked = server.leaked_keys()
    server.kill()
    assert leaked == []


@pytest.fixture
def client(server):
    return redis.Redis.from_url(server.url)


def filled(client, *batch_ids):
    sender = Sender.open(client, "work")
    for batch_id in batch_ids:
        sender.send(batch_id, {"of": batch_id})
    sender.close()
    return sender


def next_delivery(receiver):
    return until(lambda: isinstance(got := receiver.receive(), Delivery) and got)


def consume(url):
    """Gives the batches that this process settled, once it has seen the channel drained."""
    receiver, settled = Receiver(redis.Redis.from_url(url), "work"), []
    while (got := receiver.receive()) is not NoBatch.DRAINED:
        if got is NoBatch.EMPTY:
            time.sleep(0.01)
        elif receiver.ack(got, Outcome(got.body * 2)):
            settled.append(got.body)
    return settled


def take_and_hang(url, has_taken):
    Receiver(redis.Redis.from_url(url), "work", 1).receive()
    has_taken.set()
    time.sleep(600)


def test_each_batch_settles_once_and_every_consumer_sees_drained(server, client):
    sender = Sender.open(client, "work")
    with processes.Pool(3) as pool:
        consumers = [pool.apply_async(consume, [server.url]) for _ in range(3)]
        until(lambda: sender.renew() or len(client.client_list()) == 5)
        for number in [*range(300), *range(300)]:
            sender.send(str(number), number)
        assert not any(consumer.ready() for consumer in consumers)
        sender.close()
        settled = [number for consumer in consumers for number in consumer.get(60)]

    assert sorted(settled) == list(range(300))
    assert Receiver(client, "work").outcomes() == {str(n): Outcome(n * 2) for n in settled}
    assert channel.undrained(client) == []


def test_a_closed_channel_takes_nothing_and_gives_what_it_holds_in_order(client):
    sender, receiver = filled(client, "z", "a"), Receiver(client, "work")

    with pytest.raises(ChannelClosed):
        sender.send("late", {})
    sender.close()
    first, second = receiver.receive(), receiver.receive()

    assert (first.body, second.body) == ({"of": "z"}, {"of": "a"})
    assert Sender.open(client, "work") is None
    failure = Outcome.of_failure(JobError("no room", "Unavailable"))
    receiver.ack(first, failure)
    assert (receiver.receive(), channel.undrained(client)) == (NoBatch.EMPTY, ["work"])
    receiver.ack(second, Outcome([]))
    receiver.ack(second, Outcome("changed"))
    assert receiver.receive() is NoBatch.DRAINED
    assert receiver.outcomes() == {"z": failure, "a": Outcome([])}


def test_a_killed_consumers_batch_is_taken_over(server, client):
    filled(client, "only")
    receiver, has_taken = Receiver(client, "work"), processes.Event()
    doomed = processes.Process(target=take_and_hang, args=[server.url, has_taken], daemon=True)
    doomed.start()
    assert has_taken.wait(60)

    doomed.kill()

    assert receiver.ack(next_delivery(receiver), Outcome("done"))
    assert receiver.outcomes() == {"only": Outcome("done")}


def test_a_replaced_token_is_refused_and_a_renewed_one_is_not_replaced(client):
    filled(client, "only")
    hasty, patient = Receiver(client, "work", BRIEF), Receiver(client, "work")
    stale, fresh = hasty.receive(), next_delivery(hasty)

    assert patient.renew(fresh)
    time.sleep(BRIEF * 2)

    assert patient.receive() is NoBatch.EMPTY
    assert (hasty.renew(stale), hasty.ack(stale, Outcome("stale"))) == (False, False)
    assert patient.ack(fresh, Outcome("fresh"))
    assert patient.outcomes() == {"only": Outcome("fresh")}


def test_a_batch_that_nobody_finishes_fails_after_five_deliveries(client):
    filled(client, "poison")
    receiver = Receiver(client, "work", BRIEF)

    *_, last = (next_delivery(receiver) for _ in range(5))
    time.sleep(BRIEF * 2)

    assert receiver.receive() is NoBatch.DRAINED
    assert not receiver.ack(last, Outcome("late"))
    assert receiver.outcomes()["poison"].error["code"] == "WorkerLost"


def test_a_channel_closes_when_its_owners_lease_runs_out(client):
    sender = Sender.open(client, "work", BRIEF)

    until(lambda: Receiver(client, "work").receive() is NoBatch.DRAINED)

    with pytest.raises(ChannelClosed):
        sender.send("late", {})
