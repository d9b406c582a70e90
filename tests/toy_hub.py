"""Tiny transformers models with random weights, in the layouts of real ones."""

import re

import torch

from onmt_reat.models.pretrained import hub as model_hub

import toy

_CHATML = (
    "{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
# Like Gemma's, it has no system role and insists that the sides take turns.
_STRICT = (
    "{% for m in messages %}{% if (m.role == 'user') != (loop.index0 is even) %}"
    "{{ raise_exception('roles must alternate') }}{% endif %}{% endfor %}" + _CHATML
)
_SIZES = {
    "hidden_size": 32,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 2,
}
# A model type, its template, and its design: plain, learnt positions, a sliding window, a hybrid.
CHAT_MODELS = {
    "llama": (_CHATML, {"num_key_value_heads": 1}),
    "gpt2": (_CHATML, {}),
    "mistral": (_STRICT, {"num_key_value_heads": 2, "sliding_window": 6}),
    "lfm2": (_CHATML, {"num_key_value_heads": 2, "layer_types": ["conv", "full_attention"]}),
}


def build(folder):
    import transformers as hf
    from tokenizers import ByteLevelBPETokenizer

    torch.manual_seed(0)
    bpe = ByteLevelBPETokenizer()
    texts = [text for pair in toy.small_talk() for text in pair] + [
        "user assistant Past reply:"
    ] * 9
    specials = ["<|pad|>", "<|im_start|>", "<|im_end|>"]
    bpe.train_from_iterator(texts, 400, special_tokens=specials, show_progress=False)
    bpe.add_tokens(["<think>"])  # A control token that is not marked as special.
    tokenizer = hf.PreTrainedTokenizerFast(
        tokenizer_object=bpe._tokenizer, pad_token="<|pad|>", eos_token="<|pad|>"
    )
    # As in many models, there are more logits than tokens.
    sizes = _SIZES | {"vocab_size": len(tokenizer) + 3, "pad_token_id": 0, "initializer_range": 0.1}
    for name, (template, design) in CHAT_MODELS.items():
        config = hf.AutoConfig.for_model(name, **sizes, **design)
        hf.AutoModelForCausalLM.from_config(config).save_pretrained(folder / name)
        tokenizer.chat_template = template
        tokenizer.save_pretrained(folder / name)
    (folder / "llama" / "README.md").write_text("---\nlicense: mit\n---\n")
    hf.BertModel(hf.BertConfig(**sizes)).save_pretrained(folder / "bert")
    tokenizer.chat_template = None
    tokenizer.save_pretrained(folder / "bert")
    return folder


def stand_in(hub, monkeypatch):
    """Have every name on the real hub mean one of the tiny models."""

    def download(name):
        return hub / ("bert" if name.startswith("sentence-transformers/") else "llama")

    # Past the cache of names, which other tests share.
    monkeypatch.setattr(model_hub, "local_folder", model_hub.local_folder.__wrapped__)
    monkeypatch.setattr(model_hub, "_sizes", model_hub._sizes.__wrapped__)
    monkeypatch.setattr(model_hub, "_download", download)


def bag_of_words(folder, texts):
    """A sentence encoder whose cosines can be told by eye: they count the shared words."""
    import transformers as hf
    from tokenizers import BertWordPieceTokenizer

    torch.manual_seed(0)
    words = {word for text in texts for word in re.findall(r"\w+", text.lower())}
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *sorted(words)]
    pieces = BertWordPieceTokenizer({word: number for number, word in enumerate(vocabulary)})
    sizes = _SIZES | {"hidden_size": 512, "num_hidden_layers": 0, "vocab_size": len(vocabulary)}
    model = hf.BertModel(hf.BertConfig(**sizes), add_pooling_layer=False)
    parts = model.embeddings
    for unread in (parts.position_embeddings, parts.token_type_embeddings):
        unread.weight.data.zero_()
    parts.word_embeddings.weight.data[:4] = 0
    model.save_pretrained(folder)
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, pad_token="[PAD]")
    tokenizer.save_pretrained(folder)
    return folder


def name_tagger(folder, names):
    """A token classifier that takes these words for names, and no others."""
    import transformers as hf
    from tokenizers import BertWordPieceTokenizer

    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", *names]
    pieces = BertWordPieceTokenizer({word: number for number, word in enumerate(vocabulary)})
    sizes = {"hidden_size": 2, "num_hidden_layers": 0, "vocab_size": len(vocabulary)}
    config = hf.BertConfig(**_SIZES | sizes, id2label={0: "B-ORG", 1: "O"})
    model = hf.BertForTokenClassification(config)
    parts = model.bert.embeddings
    for unread in (parts.position_embeddings, parts.token_type_embeddings):
        unread.weight.data.zero_()
    parts.word_embeddings.weight.data = torch.eye(2)[[1] * 4 + [0] * len(names)]
    model.classifier.weight.data = 9 * torch.eye(2)
    model.save_pretrained(folder)
    tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=pieces._tokenizer, pad_token="[PAD]")
    tokenizer.save_pretrained(folder)
    return folder
