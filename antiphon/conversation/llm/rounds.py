"""The rounds of one reply: ask the LLM, hold its text to the guards, run its tools, ask again."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass

from antiphon.conversation.agent import Agent, Guard
from antiphon.conversation.llm import prompt
from antiphon.conversation.llm.history import Exchange, Message, Round
from antiphon.conversation.tools.toolbox import Toolbox
from antiphon.errors import Unavailable


@dataclass(frozen=True)
class Outlet:
    """Where a reply's text goes."""

    say: Callable[[str], Awaitable[None]]
    flush: Callable[[], None]


class _Draft:
    """One round's text. It streams through, unless a guard could refuse it: then it waits until whole."""

    def __init__(self, exchange: Exchange, guards: Sequence[Guard], outlet: Outlet) -> None:
        self.held = ""
        self.refused_by: list[Guard] = []
        self.round = Round()
        self._gap = " " if any(round_.text for round_ in exchange.rounds) else ""
        self._guards = guards
        self._outlet = outlet
        exchange.rounds.append(self.round)

    async def write(self, delta: str) -> None:
        if self._guards:
            self.held += delta
        else:
            await self._pass(delta)

    async def close(self) -> None:
        self.refused_by = [guard for guard in self._guards if guard.matches(self.held)]
        if not self.refused_by:
            await self._pass(self.held)
        self._outlet.flush()

    async def _pass(self, text: str) -> None:
        if text and not self.round.text:
            text = self._gap + text.lstrip() if text.strip() else ""
        if text:
            self.round.text += text
            await self._outlet.say(text)


async def answer(
    agent: Agent, prompter: prompt.Prompter, exchange: Exchange, toolbox: Toolbox, outlet: Outlet
) -> None:
    """Fill `exchange` with the reply to its utterance. It is a valid history wherever this is cancelled."""
    correction: list[Message] = []
    for rounds_left in reversed(range(agent.max_rounds)):
        guards = [guard for guard in agent.guards if toolbox.successes.isdisjoint(guard.tools)]
        messages = [*exchange.messages(), *correction]
        may_call = rounds_left > 0 or any(tool.finish_on_success for tool in agent.tools)
        draft = _Draft(exchange, guards, outlet)
        completion = await prompter.ask(messages, may_call, draft)
        correction = [prompt.correction(draft.held, draft.refused_by)] if draft.refused_by else []
        if not completion.calls:
            if correction:
                continue
            return
        # An action is not taken when there is no round left in which to tell the caller of it.
        if not (rounds_left or toolbox.may_finish(completion.calls)):
            break
        draft.round.calls, draft.round.reasoning = (completion.calls, completion.reasoning)
        await toolbox.run(completion.calls)
        if response := toolbox.spoken_response(completion.calls):
            unguarded = _Draft(exchange, (), outlet)
            await unguarded.write(response)
            await unguarded.close()
            return
    raise Unavailable(f"The agent reached no answer in {agent.max_rounds} rounds (session.maxToolRounds).")
