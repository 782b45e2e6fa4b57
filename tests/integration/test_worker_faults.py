"""What happens to a job when its worker dies, freezes or is stopped."""

import os
import signal
import sys
import time

import pytest

from benchmarks.chaos import Chaos
from tests.support import witness as witnessing
from tests.support.kube import write_kubeconfig
from tests.support.processes import fleetcrew, still_running
from tests.support.waiting import until


def poison(tmp_path, witness, victim):
    """A cluster whose login kills the process that asks for it, or that one's parent."""
    source = (
        "import os, time, psutil; time.sleep(0.5)\n"
        f"asker = psutil.Process(os.getppid()); asker{victim}.kill()\n"
        # Ending sooner would let a child that is about to die report a failed login.
        "while os.getppid() == asker.pid: time.sleep(0.05)"
    )
    login = {"exec": {"apiVersion": "v1", "command": sys.executable, "args": ["-c", source]}}
    path = write_kubeconfig(tmp_path / "poison", witness.url, login)
    return {"name": "poison", "kubeconfig": str(path)}


def started(service, witness, label):
    job = service.submit(label, None)
    until(lambda: witness.count(label))
    return job


def test_the_job_of_a_killed_child_starts_again_without_waiting_for_its_lease(witnessed, witness):
    service = witnessed(leaseSeconds=600)
    worker = service.start_worker("-c", 1)
    job = started(service, witness, "a")

    worker.descendants()[0].kill()
    witness.released.set()

    assert service.outcome(job) == ("succeeded", 2)
    assert service.metrics()['fleetcrew_job_redeliveries_total{kind="estimate"}'] == 1


def test_the_job_of_a_killed_worker_moves_even_with_a_stock_sweep_lock_planted(witnessed, witness):
    service = witnessed()
    service.redis.client.set("unacked_mutex", "left by a dead worker", ex=300)
    doomed = service.start_worker()
    job = started(service, witness, "a")
    service.start_worker()

    doomed.kill()
    witness.released.set()

    assert service.outcome(job) == ("succeeded", 2)


def test_a_job_and_a_countdown_that_outlast_several_leases_start_once(witnessed, witness):
    service = witnessed()
    service.start_worker()
    service.start_worker()
    sent_at = time.monotonic()

    long = service.submit("long", 10)
    later = service.stock_celery().send_task(
        "fleetcrew.estimate", [witnessing.request("later")], countdown=8
    )

    assert service.outcome(long) == ("succeeded", 1)
    assert later.get(60)["maxReplicas"] == 0
    assert (witness.count("long"), witness.count("later")) == (1, 1)
    assert witness.starts["later"][0] - sent_at >= 8


def test_a_frozen_worker_keeps_no_job_and_its_late_result_does_not_win(witnessed, witness):
    service = witnessed()
    frozen = service.start_worker()
    running = started(service, witness, "running")

    frozen.signal_group(signal.SIGSTOP)
    waiting = service.submit("waiting")
    witness.released.set()
    service.start_worker()

    assert (service.outcome(running), service.outcome(waiting)) == (
        ("succeeded", 2),
        ("succeeded", 1),
    )
    first = service.ended(running)
    frozen.signal_group(signal.SIGCONT)
    assert frozen.stop() == 0
    assert service.ended(running) == first
    assert service.metrics()['fleetcrew_jobs_total{kind="estimate",outcome="succeeded"}'] == 2


def test_a_job_that_kills_its_child_fails_after_three_tries(witnessed, witness, tmp_path):
    service = witnessed([poison(tmp_path, witness, "")])
    service.start_worker()

    neighbour = service.submit("neighbour", 2)
    bad = service.client.submit("estimate", {"cluster": "poison"})
    stock = service.stock_celery().send_task("fleetcrew.estimate", [{"cluster": "poison"}])

    assert (service.outcome(bad), service.outcome(neighbour)) == (
        ("WorkerLost", 3),
        ("succeeded", 1),
    )
    assert stock.get(60, propagate=False).code == "WorkerLost"


def test_a_job_that_kills_its_whole_worker_fails_alone_after_three_tries(
    witnessed, witness, tmp_path
):
    service = witnessed([poison(tmp_path, witness, ".parent()")], leaseSeconds=2)
    worker = service.start_worker()

    neighbour = service.submit("neighbour", 3)
    bad = service.client.submit("estimate", {"cluster": "poison"})

    def both_ended():
        if not worker.is_alive:
            worker.start()
        return all(service.client.get(job["id"])["finishedAt"] for job in (bad, neighbour))

    until(both_ended, seconds=150, interval=0.2)
    assert service.outcome(bad) == ("WorkerLost", 3)
    assert service.outcome(neighbour)[0] == "succeeded"


def test_sigterm_lets_a_running_job_finish_and_takes_no_new_one(witnessed, witness):
    service = witnessed()
    leaving = service.start_worker("-c", 1)
    running, waiting = started(service, witness, "running"), service.submit("waiting")

    leaving.signal(signal.SIGTERM)
    service.start_worker()
    assert service.outcome(waiting) == ("succeeded", 1)
    time.sleep(6)  # two leases, in which the other worker could wrongly take the job
    witness.released.set()

    assert leaving.wait() == 0
    assert service.outcome(running) == ("succeeded", 1)
    assert waiting["id"] not in leaving.log


def test_sigquit_hands_an_unfinished_job_on(witnessed, witness):
    service = witnessed()
    leaving = service.start_worker()
    job = started(service, witness, "a")
    children = leaving.descendants()

    leaving.signal(signal.SIGQUIT)
    leaving.wait()

    until(lambda: not still_running(children))
    witness.released.set()
    service.start_worker()
    assert service.outcome(job) == ("succeeded", 2)


def test_a_job_stuck_in_c_fails_at_its_time_limit_and_is_not_tried_again(witnessed, tmp_path):
    os.mkfifo(tmp_path / "never-written")
    service = witnessed([{"name": "stuck", "snapshot": "never-written"}], jobTimeoutSeconds=3)
    service.start_worker()

    stuck = service.client.submit("status", {"cluster": "stuck"})
    stock = service.stock_celery().send_task("fleetcrew.status", [{"cluster": "stuck"}])

    assert service.outcome(stuck) == service.outcome({"id": stock.id}) == ("Timeout", 1)
    assert isinstance(stock.get(60, propagate=False), Exception)
    assert service.outcome(service.submit("next")) == ("succeeded", 1)
    until(lambda: service.redis.client.zcard("fleetcrew:leases") == 0)


def test_the_time_limit_holds_while_redis_is_down(witnessed, tmp_path):
    os.mkfifo(tmp_path / "never-written")
    service = witnessed([{"name": "stuck", "snapshot": "never-written"}], jobTimeoutSeconds=5)
    children = service.start_worker("-c", 1).descendants()
    job = service.client.submit("status", {"cluster": "stuck"})
    until(lambda: service.client.get(job["id"])["state"] == "running")

    service.redis.kill()

    until(lambda: not still_running(children))
    service.redis.start()
    assert service.outcome(job) == ("Timeout", 1)
    assert service.outcome(service.submit("next")) == ("succeeded", 1)


def test_the_probe_fails_only_when_the_worker_has_stopped_consuming(witnessed, witness):
    service = witnessed()
    busy = service.start_worker("-c", 1)
    started(service, witness, "fills-the-only-slot")
    cut_off = service.start_worker()

    def probe(worker):
        return fleetcrew("worker", "--probe", FLEETCREW_WORKER_PROBE_FILE=worker.probe_file)

    assert probe(cut_off).returncode == 0
    cut_off.signal(signal.SIGSTOP)

    until(lambda: "has not asked for a job" in probe(cut_off).stderr, interval=2)
    assert (probe(cut_off).returncode, probe(busy).returncode) == (1, 0)


@pytest.mark.parametrize("garbage", ["not json", "{}", '{"properties": {}, "headers": 3}'])
def test_garbage_in_a_queue_is_dropped(witnessed, garbage):
    service = witnessed()
    service.redis.client.lpush("estimate", garbage)
    service.start_worker("-c", 1)

    assert service.outcome(service.submit("next")) == ("succeeded", 1)
    until(lambda: service.redis.client.zcard("fleetcrew:leases") == 0)


@pytest.mark.long
def test_under_mixed_kills_no_job_is_lost_or_finished_twice(witnessed, witness):
    chaos = Chaos(witnessed(), witness, seed=0)

    report = chaos.run(jobs=150, kills=6, seconds_apart=2, outages=(0, 1))

    assert (report.jobs, report.lost, report.finished_twice) == (150, 0, 0)


def test_a_job_taken_in_reserve_does_not_wait_behind_a_long_one(witnessed, witness):
    service = witnessed(leaseSeconds=600)
    for _ in range(30):
        service.client.submit("estimate", {"objects": []})
    long, behind = service.submit("long", None), service.submit("behind")
    service.start_worker("-c", 1)
    until(lambda: witness.count("long"))

    service.start_worker("-c", 1)

    assert service.outcome(behind) == ("succeeded", 1)
    witness.released.set()
    assert service.outcome(long) == ("succeeded", 1)
    until(lambda: not service.redis.client.exists("fleetcrew:leases"))
    assert witness.count("behind") == 1
