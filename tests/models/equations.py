"""The paper's equations, one sentence and one word at a time, with no batches or masks.

Weights come in a dictionary of float64 tensors, so that autograd gives reference gradients too.
"""

import torch

BOS = 2


def lstm_unit(gates, cell):
    i, f, g, o = gates.chunk(4)
    cell = torch.sigmoid(f) * cell + torch.sigmoid(i) * torch.tanh(g)
    return torch.sigmoid(o) * torch.tanh(cell), cell


def lstm(w, name, vectors, h=None, fills_cell=False):
    """All states, the initial one first."""
    cell = torch.zeros(w[f"{name}.weight_hh_l0"].shape[1], dtype=torch.float64)
    states = [cell if h is None else h]
    cell = h if fills_cell else cell
    for x in vectors:
        gates = w[f"{name}.weight_ih_l0"] @ x + w[f"{name}.weight_hh_l0"] @ states[-1]
        h, cell = lstm_unit(gates + w[f"{name}.bias_ih_l0"] + w[f"{name}.bias_hh_l0"], cell)
        states.append(h)
    return states


def discriminator(w, message, candidates, response, memory=False):
    def embed(sentence):
        return [w["embeddings.weight"][word] for word in sentence]

    def aware(name, sentence):
        u = lstm(w, name, embed(sentence))[-1]  # (7)
        return lstm(w, "response", embed(response), u, memory)[-1]  # (8)

    z = aware("message", message)
    if candidates is not None:
        local = [aware("candidates", candidate) for candidate in candidates]
        z = torch.cat([z, sum(local) / len(local) if local else torch.zeros_like(z)])  # (9)
    hidden = torch.tanh(w["hidden.weight"] @ z + w["hidden.bias"])
    return torch.sigmoid(w["output.weight"] @ hidden + w["output.bias"])[0]  # (10)


def bilstm(w, name, sentence, unit=lstm):
    vectors = [w["encoder.embeddings.weight"][word] for word in sentence]
    forward = unit(w, f"{name}.rightward", vectors)
    backward = unit(w, f"{name}.leftward", vectors[::-1])
    states = [torch.cat(both) for both in zip(forward[1:], backward[:0:-1], strict=True)]  # (11)
    return states, torch.cat([forward[-1], backward[-1]])


def attention_weights(w, name, s, items):
    def q(h):
        inner = w[f"{name}.query.weight"] @ s + w[f"{name}.key.weight"] @ h + w[f"{name}.key.bias"]
        return w[f"{name}.energy"] @ torch.tanh(inner)

    total = sum(torch.exp(q(h)) for h in items)
    return [torch.exp(q(h)) / total for h in items]


def weighted(weights, items, like):
    return sum((a * h for a, h in zip(weights, items, strict=True)), torch.zeros_like(like))


def generator(w, message, candidates, response, temperature=1.0, numeric=()):
    h_x, final = bilstm(w, "encoder.message", message)
    h_c = [bilstm(w, "encoder.candidates", candidate)[0] for candidate in candidates or []]

    def candidate_weights(s):
        name = "decoder.attention.candidates"
        alphas = [attention_weights(w, name, s, h) for h in h_c]  # (12)
        a = [weighted(alpha, h, s) for alpha, h in zip(alphas, h_c, strict=True)]  # (13)
        beta = attention_weights(w, name, s, a)  # (14)
        return [b * one for b, alpha in zip(beta, alphas, strict=True) for one in alpha]

    def contexts(s):
        a_x = attend(w, "decoder.attention.message", s, h_x, s)
        if candidates is None:
            return [a_x]
        return [weighted(candidate_weights(s), [one for h in h_c for one in h], s), a_x]  # (15)

    def with_copies(s, logits):
        sight = torch.cat([*contexts(s), s])
        z = w["decoder.copy_gate.weight"] @ sight + w["decoder.copy_gate.bias"]
        weights, one_hot = logits.exp(), torch.eye(len(logits), dtype=torch.float64)
        alphas = attention_weights(w, "decoder.attention.message", s, h_x)
        for word, alpha in zip(message, alphas, strict=True):
            weights = weights + z[-1].exp() * alpha * one_hot[word]
        words = [word for candidate in candidates or [] for word in candidate]
        for word, weight in zip(words, candidate_weights(s), strict=True):
            weights = weights + z[0].exp() * weight * one_hot[word] * (word not in numeric)
        return weights.log()

    copies = "decoder.copy_gate.bias" in w
    return decode(w, final, response, contexts, temperature, with_copies if copies else None)


def attend(w, name, s, items, like):
    return weighted(attention_weights(w, name, s, items), items, like)


def decode(w, s, response, other_inputs, temperature=1.0, with_copies=None):
    """log G(response) of a decoder whose input is the word, then `other_inputs(s)`."""
    matrix = torch.cat([w["decoder.word_gates.weight"], w["decoder.state_gates.weight"]], 1)
    cell, total = torch.zeros_like(s), 0
    for previous, word in zip([BOS, *response], response, strict=False):
        inputs = torch.cat([w["encoder.embeddings.weight"][previous], *other_inputs(s), s])
        s, cell = lstm_unit(matrix @ inputs + w["decoder.word_gates.bias"], cell)  # (16)
        logits = w["output.weight"] @ s + w["output.bias"]
        logits = with_copies(s, logits) if with_copies else logits
        total += (logits / temperature).log_softmax(0)[word]
    return total


def ms2s(w, message, candidates, response):
    texts = dict(
        zip(["message", "candidate_1", "candidate_2"], [message, *candidates, [], []], strict=False)
    )
    encoded = {name: bilstm(w, f"encoder.lstms.{name}", text) for name, text in texts.items()}
    finals = torch.cat([final for _, final in encoded.values()])

    def summed_context(s):
        return [sum(attend(w, f"decoder.attention.{n}", s, h, s) for n, (h, _) in encoded.items())]

    return decode(
        w, w["encoder.bridge.weight"] @ finals + w["encoder.bridge.bias"], response, summed_context
    )


def gru(w, name, vectors):
    states = [torch.zeros(w[f"{name}.weight_hh_l0"].shape[1], dtype=torch.float64)]
    for x in vectors:
        xr, xz, xn = (w[f"{name}.weight_ih_l0"] @ x + w[f"{name}.bias_ih_l0"]).chunk(3)
        hr, hz, hn = (w[f"{name}.weight_hh_l0"] @ states[-1] + w[f"{name}.bias_hh_l0"]).chunk(3)
        z = torch.sigmoid(xz + hz)
        states.append((1 - z) * torch.tanh(xn + torch.sigmoid(xr + hr) * hn) + z * states[-1])
    return states


def edit(w, message, candidates, response):
    prototype, old_message = [*candidates, [], []][:2]
    states, final = bilstm(w, "encoder.prototype", prototype, gru)
    table = w["encoder.embeddings.weight"]
    i = attend(
        w, "encoder.inserted", final, [table[t] for t in {*message} - {*old_message}], table[0]
    )
    d = attend(
        w, "encoder.deleted", final, [table[t] for t in {*old_message} - {*message}], table[0]
    )
    z = torch.tanh(w["encoder.edit.weight"] @ torch.cat([i, d]) + w["encoder.edit.bias"])
    return decode(
        w, final, response, lambda s: [z, attend(w, "decoder.attention.prototype", s, states, s)]
    )
