"""Other engines, each writing the pool of a model of `reat fit`."""

import tempfile
import time
from collections.abc import Callable
from os.path import commonprefix
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

Write = Callable[[list[int]], object]


class Job(NamedTuple):
    generator: str  # A folder that transformers loads.
    prompts: list[list[int]]  # With their candidates, so that a peer has nothing to retrieve.
    replies: int
    temperature: float
    most_tokens: int
    end: int

    @classmethod
    def of(cls, model: Path, conversations: list[list[str]]) -> "Job":
        from onmt_reat.responding.responder import Responder

        responder = Responder.load(model, precision="fp32")
        trained, retriever = responder.model, responder.drafter.retriever
        assert trained.choosing and retriever
        stored = list(map(responder.folder.stored_form, conversations))
        prompts = list(map(trained.prompt, stored, retriever.retrieve(stored)))
        tokenizer: Any = trained.generator.tokenizer
        pool, architecture = trained.choosing.pool, trained.generator.architecture
        return cls(
            architecture.reat_backbone,
            list(tokenizer.prompt_ids(prompts)),
            pool.samples + pool.beams,
            pool.temperature,
            architecture.tgt_seq_length_trunc,
            tokenizer.end,
        )


def transformers(job: Job) -> Write:
    import torch
    from transformers import AutoModelForCausalLM

    from onmt_reat.hardware import CPU, choose_precision

    network: Any = AutoModelForCausalLM.from_pretrained(
        job.generator, dtype=choose_precision("auto", CPU)
    )
    return lambda ids: network.generate(
        torch.tensor([ids]),
        do_sample=True,
        top_k=0,
        temperature=job.temperature,
        num_return_sequences=job.replies,
        max_new_tokens=job.most_tokens,
        eos_token_id=job.end,
    )


def ctranslate2(job: Job) -> Write:
    import torch
    from ctranslate2 import Generator
    from ctranslate2.converters import TransformersConverter
    from transformers import AutoTokenizer

    with tempfile.TemporaryDirectory() as folder:
        TransformersConverter(job.generator).convert(folder, quantization="int8", force=True)
        generator = Generator(folder, intra_threads=torch.get_num_threads())
    tokenizer: Any = AutoTokenizer.from_pretrained(job.generator)
    shared = commonprefix([ids[:-1] for ids in job.prompts])  # It is read only once, as ours is.
    return lambda ids: generator.generate_batch(
        [tokenizer.convert_ids_to_tokens(ids[len(shared) :])],
        static_prompt=tokenizer.convert_ids_to_tokens(shared),
        sampling_topk=0,
        sampling_temperature=job.temperature,
        num_hypotheses=job.replies,
        max_length=job.most_tokens,
        end_token=[job.end],
        include_prompt_in_result=False,
    )


ENGINES = {"transformers": transformers, "ctranslate2": ctranslate2}


def median_seconds(engine: str, job: Job) -> float:
    """The first prompt is a warm-up."""
    write, found = ENGINES[engine](job), []
    for ids in job.prompts:
        started = time.perf_counter()
        write(ids)
        found.append(time.perf_counter() - started)
    return median(found[1:])
