"""Where each stage of a model spends its time, by kernel, on seeded weights.

    python -m tests.cuda.kernel_profile cuda kokoro

The model is a name from the catalog, or `stt` for the default recogniser and Silero. On `cpu` the rows
are torch's operators.
"""

import contextlib
import dataclasses
import functools
import itertools
import sys
import time
from collections import Counter, defaultdict

import torch
from torch.autograd import DeviceType
from torch.profiler import ProfilerActivity

from antiphon.bench import corpus
from antiphon.bench.stt import clips
from antiphon.engine.interfaces import VAD_WINDOW
from antiphon.engine.scheduling.stages import Step
from antiphon.engine.transcripts import DEFAULT_OPTIONS
from antiphon.models import catalog, loading
from antiphon.models.text import Script
from tests import support

CALLERS = {"cuda": (1, 32), "cpu": (1,)}
ROWS = 20  # of each table


def speak(model, spec, callers):
    voice = catalog.choose_voice([spec.id])
    for text in itertools.islice(corpus.sentences(), callers):
        script = Script(voice, live=False)
        yield model.speak([*script.feed(text), *script.finish()][0].phonemes, voice.name, voice.speed)


def transcribe(model, spec, callers):
    """Each caller's five seconds at once, as a final with no partial before it."""

    def work(clip):
        with contextlib.closing(model.open(DEFAULT_OPTIONS)) as recognition:
            yield from recognition.transcribe(clip.pcm, True)

    return map(work, clips.bundled(callers))


def detect(detector, callers):
    """About 100 ms from each caller."""
    part = clips.bundled(1)[0].pcm[: 3 * VAD_WINDOW].tobytes()
    return [detector.score([part] * callers, [detector.initial_state] * callers)]


def drive(works, run_batch):
    """Run `works` to their end, with `run_batch(stage, inputs)` for each batch that a stage allows."""

    @functools.cache
    def watched(stage):
        def launch(steps):
            batches = [[]]
            for step in steps:
                batch = batches[-1]
                size = step.size + sum(each.size for each in batch)
                if batch and (len(batch) == stage.max_rows or size > stage.max_size):
                    batches.append(batch := [])
                batch.append(step)
            return lambda: [out for batch in batches for out in run_batch(stage, [s.input for s in batch])]

        return dataclasses.replace(stage, launch=launch)

    def redirected(work):
        result = None
        with contextlib.suppress(StopIteration):
            while True:
                item = work.send(result)
                result = yield Step(watched(item.stage), item, item.size) if isinstance(item, Step) else item

    support.run_together(list(map(redirected, works)))


def measure(device, make_works):
    """By stage: its milliseconds without the profiler, and the microseconds and calls of each kernel."""
    elapsed, times, calls = Counter(), defaultdict(Counter), defaultdict(Counter)
    activities = [ProfilerActivity.CPU, *([ProfilerActivity.CUDA] if device == "cuda" else [])]

    def timed(stage, inputs):
        began = time.perf_counter()
        outputs = stage.launch(inputs)()
        elapsed[stage.name] += 1000 * (time.perf_counter() - began)
        return outputs

    def profiled(stage, inputs):
        with torch.profiler.profile(activities=activities, acc_events=True) as profiler:
            outputs = stage.launch(inputs)()
        for event in profiler.events():
            if device == "cpu" or event.device_type == DeviceType.CUDA:
                own = event.self_cpu_time_total if device == "cpu" else event.time_range.elapsed_us()
                times[stage.name][event.name] += own
                calls[stage.name][event.name] += 1
        return outputs

    drive(make_works(), timed)  # to warm it
    elapsed.clear()
    drive(make_works(), timed)
    drive(make_works(), profiled)
    return {stage: (elapsed[stage], times[stage], calls[stage]) for stage in elapsed}


def show(stage, callers, elapsed, times, calls):
    total = times.total()
    print(
        f"\n{stage}, batch of {callers}: {elapsed:.2f} ms, {total / 1000:.2f} ms in {calls.total()} kernels"
    )
    print("      ms  share  calls  kernel")
    for name, microseconds in times.most_common(ROWS):
        print(f"{microseconds / 1000:8.3f} {microseconds / total:6.1%} {calls[name]:6}  {name[:150]}")


def main(device, name):
    host = support.host(device)
    spec = catalog.MODELS[catalog.PREFERRED["stt"][0]] if name == "stt" else catalog.find(None, name)
    model = loading.load(spec, host, seeded=True)
    workloads = [functools.partial(speak if spec.kind == "tts" else transcribe, model, spec)]
    if name == "stt":
        workloads.append(functools.partial(detect, loading.load_detector(host)))
    for workload, callers in itertools.product(workloads, CALLERS[device]):
        stages = measure(device, functools.partial(workload, callers))
        for stage, figures in stages.items():
            show(stage, callers, *figures)
        if device == "cuda" and not any(calls for _, _, calls in stages.values()):
            sys.exit("The profiler saw no kernels. This host may not allow CUPTI to trace them.")
    print(f"\nProfiled {spec.id}")


if __name__ == "__main__":
    main(*sys.argv[1:])
