"""The paper's equations, one sentence and one word at a time, with no batches or masks.

Weights come in a dictionary of float64 tensors, so that autograd gives reference gradients too.
"""

import torch

BOS = 2


def lstm_unit(gates, cell):
    i, f, g, o = gates.chunk(4)
    cell = torch.sigmoid(f) * cell + torch.sigmoid(i) * torch.tanh(g)
    return torch.sigmoid(o) * torch.tanh(cell), cell


def lstm(w, name, vectors, h=None):
    """All states, the initial one first."""
    cell = torch.zeros(w[f"{name}.weight_hh_l0"].shape[1], dtype=torch.float64)
    states = [cell if h is None else h]
    for x in vectors:
        gates = w[f"{name}.weight_ih_l0"] @ x + w[f"{name}.weight_hh_l0"] @ states[-1]
        h, cell = lstm_unit(gates + w[f"{name}.bias_ih_l0"] + w[f"{name}.bias_hh_l0"], cell)
        states.append(h)
    return states


def discriminator(w, message, candidates, response):
    def embed(sentence):
        return [w["embeddings.weight"][word] for word in sentence]

    def aware(name, sentence):
        u = lstm(w, name, embed(sentence))[-1]  # (7)
        return lstm(w, "response", embed(response), u)[-1]  # (8)

    z = aware("message", message)
    if candidates is not None:
        local = [aware("candidates", candidate) for candidate in candidates]
        z = torch.cat([z, sum(local) / len(local) if local else torch.zeros_like(z)])  # (9)
    hidden = torch.tanh(w["hidden.weight"] @ z + w["hidden.bias"])
    return torch.sigmoid(w["output.weight"] @ hidden + w["output.bias"])[0]  # (10)


def bilstm(w, name, sentence):
    vectors = [w["encoder.embeddings.weight"][word] for word in sentence]
    forward = lstm(w, f"{name}.rightward", vectors)
    backward = lstm(w, f"{name}.leftward", vectors[::-1])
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


def next_word_distributions(w, message, candidates, response, temperature=1.0):
    """The log-probabilities of every word, before each word of the response."""
    h_x, s = bilstm(w, "encoder.message", message)
    h_c = [bilstm(w, "encoder.candidates", candidate)[0] for candidate in candidates or []]
    cell, distributions = torch.zeros_like(s), []
    for previous in [BOS, *response[:-1]]:
        contexts = [weighted(attention_weights(w, "decoder.message_attention", s, h_x), h_x, s)]
        if candidates is not None:
            name = "decoder.candidate_attention"
            alphas = [attention_weights(w, name, s, h) for h in h_c]  # (12)
            a = [weighted(alpha, h, s) for alpha, h in zip(alphas, h_c, strict=True)]  # (13)
            beta = attention_weights(w, name, s, a)  # (14)
            products = [b * one for b, alpha in zip(beta, alphas, strict=True) for one in alpha]
            contexts.insert(0, weighted(products, [one for h in h_c for one in h], s))  # (15)
        matrix = torch.cat([w["decoder.word_gates.weight"], w["decoder.state_gates.weight"]], 1)
        inputs = torch.cat([w["encoder.embeddings.weight"][previous], *contexts, s])
        s, cell = lstm_unit(matrix @ inputs + w["decoder.word_gates.bias"], cell)  # (16)
        logits = (w["output.weight"] @ s + w["output.bias"]) / temperature
        distributions.append(logits - torch.log(torch.exp(logits).sum()))
    return distributions


def generator(w, message, candidates, response, temperature=1.0):
    distributions = next_word_distributions(w, message, candidates, response, temperature)
    return sum(found[word] for found, word in zip(distributions, response, strict=True))
