"""Two synthetic languages. Each function gives one labelled example, of a sentence with the given number of words."""

import itertools
import random

NOUNS = (("dog", "dogs"), ("child", "children"), ("pilot", "pilots"), ("mouse", "mice"))
VERBS = (("sleeps", "sleep"), ("sings", "sing"), ("waits", "wait"))
PREPOSITIONS = ("near", "behind", "with")


def sequence(draw: random.Random, length: int) -> str:
    """As in "the dogs near the old child sleep". The verb must agree with the first noun, however far away it is."""
    subject, verb = draw.randrange(2), draw.randrange(2)
    nouns = [draw.choice(NOUNS)[subject]] + [draw.choice(draw.choice(NOUNS)) for _ in range(length // 3 - 1)]
    phrases = [[draw.choice(PREPOSITIONS), "the", noun] for noun in nouns]
    for _ in range(length % 3):
        draw.choice(phrases).insert(2, "old")
    words = [*itertools.chain(*phrases), draw.choice(VERBS)[verb]][1:]
    facts = (f"word({t},{word}), next({t - 1},{t})" for t, word in enumerate(words, 1))
    return f"{subject == verb:d} grammatical :- {', '.join(facts)}."


def tree(draw: random.Random, length: int) -> str:
    """As in "(not yes) (or (yes (and no)))", parsed into pairs. The label is the sentence's truth value."""
    facts: list[str] = []

    def phrase(predicate: str, *arguments: str) -> str:
        name = f"p{len(facts)}"
        facts.append(f"{predicate}({name},{','.join(arguments)})")
        return name

    def clause(words: int) -> tuple[str, bool]:
        if words == 1:
            truth = draw.random() < 0.5
            return phrase("word", "yes" if truth else "no"), truth
        if words == 2 or draw.random() < 0.2:
            inner, truth = clause(words - 1)
            return phrase("parts", phrase("word", "not"), inner), not truth
        split, link = draw.randint(1, words - 2), draw.choice(("and", "or"))
        (left, a), (right, b) = clause(split), clause(words - 1 - split)
        return phrase("parts", left, phrase("parts", phrase("word", link), right)), a and b if link == "and" else a or b

    root, truth = clause(length)
    return f"{truth:d} is_true :- root({root}), {', '.join(facts)}."
