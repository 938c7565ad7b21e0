"""Removes the reasoning and tool calls that a server without the right parser leaves in an answer's text."""

import re

# From the mark that opens a block to the one that closes it. None: it runs to the end of the answer.
_REASONING = {
    "<think>": "</think>",
    "<thinking>": "</thinking>",
    "<thought>": "</thought>",
    "[THINK]": "[/THINK]",
    "<|channel|>analysis": "<|channel|>final<|message|>",
}
_TOOL_CALLS = {
    "<tool_call>": "</tool_call>",
    "<function=": "</function>",
    "<function_calls>": "</function_calls>",
    "```tool_code": "```",
    "[TOOL_CALLS]": None,
    "<|python_tag|>": None,
    "<｜tool▁calls▁begin｜>": "<｜tool▁calls▁end｜>",
}
_BLOCKS = _REASONING | _TOOL_CALLS
_MARKS = {*_BLOCKS, *(mark for mark in _BLOCKS.values() if mark and mark != "```")}
_MARK = re.compile("|".join(map(re.escape, _MARKS)))
_STARTS = {mark[:size] for mark in _MARKS for size in range(1, len(mark))}
_LONGEST = max(map(len, _MARKS))


class ContentFilter:
    """Gives the same text however the answer is divided. Only what may be the start of a mark is delayed."""

    def __init__(self) -> None:
        self.saw_tool_call = False
        self._unread = ""
        self._block = ""  # the mark that opened the block being skipped

    def feed(self, delta: str) -> str:
        text, kept = self._unread + delta, ""
        while True:
            if self._block:
                closer = _BLOCKS[self._block]
                if not closer or closer not in text:
                    self._unread = text[-_LONGEST:]
                    return kept
                text, self._block = text.partition(closer)[2], ""
            elif mark := _MARK.search(text):
                kept, text = kept + text[: mark.start()], text[mark.end() :]
                self._block = mark[0] if mark[0] in _BLOCKS else ""
                self.saw_tool_call |= mark[0] in _TOOL_CALLS
            else:
                near_end = range(max(len(text) - _LONGEST, 0), len(text))
                held = next((at for at in near_end if text[at:] in _STARTS), len(text))
                self._unread = text[held:]
                return kept + text[:held]

    def finish(self) -> str:
        return "" if self._block else self._unread
