import highspy
import pytest

import fleetcrew
from tests.support.objects import pod
from tests.support.provision import instance_type, pool


@pytest.fixture
def highs_with_two_threads():
    highspy.Highs.resetGlobalScheduler(True)
    program = highspy.Highs()
    program.silent()
    program.setOptionValue("threads", 2)
    program.addCol(1, 0, 1, 0, [], [])
    assert program.run() == highspy.HighsStatus.kOk
    yield
    highspy.Highs.resetGlobalScheduler(True)


@pytest.mark.usefixtures("highs_with_two_threads")
def test_a_caller_that_uses_highs_too_gets_as_cheap_a_plan():
    pods = [pod(str(n), cpu="1") for n in range(40)]
    types = [instance_type("small", 1, price=1), instance_type("large", 10, price=5)]

    result = fleetcrew.run("provision", {"objects": [pool(), *pods], "instanceTypes": types})

    assert result["totalPrice"] == 20
