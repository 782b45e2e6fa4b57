"""Which rule answers a question."""

from collections.abc import Iterable

from fleetcrew.jobs.interpret import builtin, customization, scripted, typed
from fleetcrew.jobs.interpret.customization import Customization
from fleetcrew.jobs.interpret.question import Question
from fleetcrew.jobs.request import Result
from fleetcrew.lua.pool import Pool


def answer(question: Question, customizations: Iterable[Customization], pool: Pool) -> Result:
    """The first script by name, or all of them for dependencies; else the built-in rule."""
    scripts = customization.answering(customizations, question.type, question.operation)

    def ask(chosen: Customization) -> Result:
        return pool.use(lambda vm: scripted.answer(vm, chosen, question))

    if question.operation == "InterpretDependency":
        answers = [ask(chosen) for chosen in scripts] or [builtin.answer(question)]
        fields = {"dependencies": typed.in_order(d for one in answers for d in one["dependencies"])}
    else:
        fields = ask(scripts[0]) if scripts else builtin.answer(question)
    interpreter = "customization" if scripts else "builtin"
    return {"operation": question.operation, "interpreter": interpreter, **fields}
