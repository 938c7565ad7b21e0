"""The rounds of one reply: ask the LLM, hold its text to the guards, run its tools, ask again."""

from collections.abc import Callable, Sequence

from antiphon.conversation.agent import Guard
from antiphon.conversation.llm import prompt
from antiphon.conversation.llm.history import Exchange, Message, Round
from antiphon.conversation.tools.runner import ToolRunner
from antiphon.errors import Unavailable

Say = Callable[[str], None]
Flush = Callable[[], None]  # speaks the text that waits for the end of its sentence


class _Draft:
    """One round's text. It streams through, unless a guard could refuse it: then it waits until whole."""

    def __init__(self, exchange: Exchange, guards: Sequence[Guard], say: Say, flush: Flush) -> None:
        self.held = ""
        self.refused_by: list[Guard] = []
        self.round = Round()
        self._gap = " " if any(round_.text for round_ in exchange.rounds) else ""
        self._guards, self._say, self._flush = guards, say, flush
        exchange.rounds.append(self.round)

    def write(self, delta: str) -> None:
        if self._guards:
            self.held += delta
        else:
            self._pass(delta)

    def close(self) -> None:
        self.refused_by = [guard for guard in self._guards if guard.matches(self.held)]
        if not self.refused_by:
            self._pass(self.held)
        self._flush()

    def _pass(self, text: str) -> None:
        if text and not self.round.text:
            text = self._gap + text.lstrip() if text.strip() else ""
        if text:
            self.round.text += text
            self._say(text)


async def answer(
    prompter: prompt.Prompter, exchange: Exchange, tools: ToolRunner, say: Say, flush: Flush
) -> None:
    """Fill `exchange` with the reply to its utterance. It is a valid history wherever this is cancelled."""
    agent = prompter.agent
    correction: list[Message] = []
    for rounds_left in reversed(range(agent.max_rounds)):
        guards = [guard for guard in agent.guards if tools.successes.isdisjoint(guard.tools)]
        messages = [*exchange.messages(), *correction]
        may_call = rounds_left > 0 or any(tool.finish_on_success for tool in agent.tools)
        draft = _Draft(exchange, guards, say, flush)
        completion = await prompter.ask(messages, may_call, draft)
        correction = [prompt.correction(draft.held, draft.refused_by)] if draft.refused_by else []
        if not completion.calls:
            if correction:
                continue
            return
        # An action is not taken when there is no round left in which to tell the caller of it.
        if not (rounds_left or tools.may_finish(completion.calls)):
            break
        draft.round.calls, draft.round.reasoning = (completion.calls, completion.reasoning)
        await tools.run(completion.calls)
        if response := tools.spoken_response(completion.calls):
            unguarded = _Draft(exchange, (), say, flush)
            unguarded.write(response)
            unguarded.close()
            return
    raise Unavailable(f"The agent reached no answer in {agent.max_rounds} rounds (session.maxToolRounds).")
