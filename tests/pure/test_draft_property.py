"""Whatever the reply, what is sent is its source with words left out, and has every negation.

The sources are built from known words, so the check needs none of the engine's patterns.
"""

import contextlib
import random
import unittest

from support import lean
from support.drafts import draft_of, sent_after
from support.toy_drafts import ASKED

PLAIN = [*"the file reads each ticket with a list of pages and then waits it".split(), *"搜尋工單檔案結果"]
WHOLE = ["--force-with-lease", "--force", "src/**", "a.yaml.local", "a.yaml", "-1 rows", "30 seconds", "`git push -n`"]
WHOLE += ["look(key, depth)", '"in progress"', "page_size"]
GOVERNED = ["push", "merge", "reopen"]
NEGATIONS = [
    f"{limit} {word}" for limit in "not never cannot only unless except without don't".split() for word in GOVERNED
]
NEGATIONS += ["不可重啟", "勿推送它", "只能合併"]
WORDS = sorted(PLAIN + WHOLE + NEGATIONS, key=len, reverse=True)
MARKS = " \n,;:.()\u2014-"
REMARKS = [
    "Keep as is.",
    "N/A.",
    "保留。",
    "- (keep as is)",
    "Hmm, could drop this one.",
    "-",
    "-",
    "",
    "not",
    "<think>",
]


def sentence_from(chance):
    words = [
        chance.choice(chance.choices([PLAIN, WHOLE, NEGATIONS], [8, 2, 1])[0]) for _ in range(chance.randint(2, 9))
    ]
    if chance.random() < 0.3:
        words[-1] = f"({words[-1]})"
    return "Then" + "".join(chance.choice([" "] * 6 + [", ", "; ", " \u2014 "]) + word for word in words) + "."


def text_from(chance, sentences):
    return "With the rest." + "".join(chance.choice([" ", " ", "\n", "\n\n", "\n- "]) + each for each in sentences)


def answer_from(chance, source):
    words = [word for word in source.split() if chance.random() < 0.75]
    mischief = chance.randrange(12)
    if mischief == 0:
        chance.shuffle(words)
    elif mischief == 1:
        words.insert(chance.randint(0, len(words)), chance.choice(WORDS))
    elif mischief == 2:
        words = [word[: chance.randint(1, len(word) + 9)] for word in words]
    elif mischief == 3:
        words = [word.upper().strip("-*`") + chance.choice("!?*,") for word in words]
    elif mischief == 4:
        words = [chance.choice(REMARKS)]
    return " ".join(words)


def reply_from(chance, worksheet):
    questions, lines = ASKED.findall(worksheet), []
    for position in chance.choices(range(len(questions)), k=2 * len(questions)):
        keys, sources = zip(*questions[position : position + chance.choice([1, 1, 1, 2])])
        lines.append(f"[{' '.join(keys)}] {answer_from(chance, ' '.join(sources))}")
    reply = "\n".join(lines)
    return reply[: chance.randint(len(reply) // 2, len(reply) * 2)]


def words_of(text):
    """Fails on anything but whole known words, and the marks between them."""
    words = []
    while text:
        word = next((word for word in ["With", "Then", "rest", *WORDS] if text.startswith(word)), None)
        assert word or text[0] in MARKS, f"no whole word: {text}"
        words += [word] if word else []
        text = text[len(word or " ") :]
    return words


def is_subsequence(short, long):
    rest = iter(long)
    return all(each in rest for each in short)


class Property(unittest.TestCase):
    def test_whatever_the_reply_each_statement_is_a_subsequence_with_every_negation(self):
        shortened = 0
        for seed in range(150):
            chance = random.Random(seed)
            sentences = [sentence_from(chance) for _ in range(6)]
            originals = {name: text_from(chance, chance.choices(sentences, k=4)) for name in ("one", "two")}
            draft = draft_of(**originals)
            with contextlib.suppress(lean.LeanError):
                draft = lean.read_answer(draft, reply_from(chance, draft.worksheet))
            for name, sent in sent_after(draft).items():
                with self.subTest(seed=seed, original=originals[name], sent=sent):
                    self.check(originals[name], sent)
                shortened += sent != originals[name]
        self.assertGreater(shortened, 200)

    def check(self, original, sent):
        before, after = words_of(original), words_of(sent)
        self.assertTrue(is_subsequence(after, before))
        self.assertTrue(is_subsequence("".join(sent.split()), original))
        self.assertEqual(*([word for word in words if word in NEGATIONS] for words in (before, after)))
        self.assertEqual(sent.count("("), sent.count(")"))
