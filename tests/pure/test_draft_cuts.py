"""A drafted statement is its sentence with words left out: which may go, and what punctuation is left."""

import unittest

from support import lean

NOT_ITS_WORDS = "not Hermes's words"


class CutCase(unittest.TestCase):
    def assert_sent(self, *rows):
        for source, answer, statement in rows:
            with self.subTest(answer):
                pair = lean._cut(("id",), [source], answer)
                self.assertEqual((pair.refused, pair.text), ("", statement))

    def assert_refused(self, *rows):
        for source, answer, why in rows:
            with self.subTest(source=source, answer=answer):
                pair = lean._cut(("id",), [source], answer)
                self.assertIn(why, pair.refused)
                self.assertEqual(pair.text, source)


class Words(CutCase):
    def test_a_remark_is_no_statement(self):
        remarks = ("Hmm, could drop this one.", "Keep as is.", "N/A.", "保留。", "(keep as is)")
        self.assert_refused(*(("Keep this one open as long as you can.", each, NOT_ITS_WORDS) for each in remarks))

    def test_no_word_is_added_changed_or_moved(self):
        source = "If the destination exists, the operation will fail."
        answers = ("Overwrites the destination", "If destination exists, fails", "fail if destination exists", "dest")
        self.assert_refused(*((source, answer, NOT_ITS_WORDS) for answer in answers))
        self.assert_sent((source, "If destination exists, will fail", "If destination exists, will fail."))

    def test_capitals_and_punctuation_are_those_of_the_source(self):
        self.assert_sent(
            ("Reads a JSON file, then stops.", "**READS** `json`; <then> stops!!\x1b", "Reads JSON, then stops."),
            ("It can’t open the folders.", "can't open folders", "can’t open folders."),
        )

    def test_in_chinese_and_japanese_a_character_is_a_word(self):
        source = "這個工具會搜尋所有的工單，並且傳回 JSON 格式的結果。"
        self.assert_sent(
            (source, "搜工單 傳回json", "搜工單，傳回 JSON。"),
            ("すべてのチケットを検索します。", "チケットを検索", "チケットを検索。"),
        )
        self.assert_refused((source, "查詢工單", NOT_ITS_WORDS), (source, "工單搜尋", NOT_ITS_WORDS))

    def test_what_is_left_out_is_known_by_its_place(self):
        pair = lean._cut(("a", "b"), ["Opens the very first page.", "It is the first one."], "Opens first page")
        left_out = [pair.hermes_text[start:end] for start, end in pair.left_out]
        self.assertEqual((pair.text, left_out), ("Opens first page.", ["the very", "It is the first one"]))


class Wholes(CutCase):
    def test_part_of_one_is_refused(self):
        for whole, part in {
            "--force-with-lease": "--force",
            "config.yaml.local": "config.yaml",
            "~/notes/today.md": "today.md",
            "https://desk.example/api/v2": "https://desk.example",
            "page_size": "page",
            "30 seconds": "30",
            "1,500 rows": "500 rows",
            "2.5GB": "5GB",
            "at most 30 rows": "30 rows",
            "lookup(key, depth=2)": "lookup(key)",
            "js('(() => {go(1)})()')": "js",
            '{"name": "x", "arguments": {"a": 1}}': '{"arguments": {}}',
            "`git push -n`": "`git push`",
            '"in progress"': "progress",
            "二十筆": "十筆",
            "30 分鐘": "30",
        }.items():
            source = f"Then try {whole} for this."
            self.assert_refused((source, f"try {part}", NOT_ITS_WORDS))
            self.assert_sent((source, f"try {whole}", f"try {whole}."), (source, "try this", "try this."))

    def test_its_signs_stay_whatever_the_answer_makes_of_them(self):
        self.assert_sent(
            ("Pass -1 for all the rows.", "1 for all", "-1 for all."),
            ("Match the files with src/** here.", "Match src/", "Match src/**."),
            ("Match **/*.py, if you like.", "Match .py", "Match **/*.py."),
            ("The value must be >= 5.", "value 5", "value >= 5."),
            ("一次會傳回20筆資料。", "傳回20筆", "傳回20筆。"),
        )


class Limits(CutCase):
    def test_each_stays_with_the_word_that_it_governs(self):
        for source, answer, lost in [
            ("Pass head or tail, not both.", "head or tail, both", "not"),
            ("Pass head or tail, not both.", "head or tail, not", "both"),
            ("Do not delete logs; compress them.", "Do not compress them", "delete"),
            ("Do not use cat; use grep.", "Do not use grep", "cat"),
            ("Never push to main; push a branch.", "push a branch", "Never"),
            ("Never, for any reason, run it twice; run it once.", "Never run once", "twice"),
            ("It cannot open folders, and lists files.", "cannot lists files", "open"),
            ("It won't open folders, and lists files.", "won't lists files", "open"),
            ("It takes files only, and is fast.", "only fast", "files"),
            ("Only owners can close tickets.", "Only close tickets", "owners"),
            ("It waits unless detached by you.", "waits detached", "unless"),
            ("Lists everything except drafts.", "Lists everything", "except drafts"),
            ("It runs without a shell.", "runs shell", "without"),
            ("Use grep instead of cat.", "Use cat", "instead of"),
            ("Running it twice is forbidden.", "Running it twice", "forbidden"),
            ("SKIP: trivial facts and logs.", "trivial facts", "SKIP"),
            ("請勿重啟服務，可以重新載入。", "請勿重新載入", "啟"),
            ("這個工具不會修改檔案。", "會修改檔案", "不"),
            ("只有擁有者可以關閉工單。", "擁有者可以關閉", "只"),
            ("最多傳回二十筆資料。", "傳回二十筆", "最"),
            ("ファイルを変更しません。", "ファイルを変更", "ま"),
        ]:
            self.assert_refused((source, answer, lost), (source, "", "leaves out"))

    def test_a_sentence_that_has_one_keeps_its_numbers(self):
        self.assert_refused(("After 3 tries, it does not wait.", "not wait", "3 tries"))
        self.assert_sent(("After 3 tries, it waits.", "waits", "waits."))

    def test_the_rest_of_such_a_sentence_may_go(self):
        self.assert_sent(
            ("Do not rotate the logs; compress them.", "not rotate logs compress", "not rotate logs; compress."),
            ("請勿重啟服務，但是可以重新載入。", "勿重啟服務可重新載入", "勿重啟服務，可重新載入。"),
        )

    def test_a_merge_keeps_those_of_each_sentence(self):
        sentences = ["It lists the files.", "It does not open them."]
        self.assertEqual(lean._cut(("a", "b"), sentences, "lists files not open").text, "lists files. not open.")
        self.assertIn("not open", lean._cut(("a", "b"), sentences, "lists files").refused)


class Punctuation(CutCase):
    def test_brackets_stay_in_pairs_and_go_when_empty(self):
        source = "The list is sorted (by name, then date), as a rule."
        self.assert_sent(
            (source, "sorted by name", "sorted (by name)."),
            (source, "sorted date rule", "sorted (date), rule."),
            (source, "sorted as a rule", "sorted, as a rule."),
            ("This is **very important** to know.", "important", "**important**."),
            ("This is **very important** to know.", "This know", "This know."),
        )

    def test_two_words_of_a_list_are_never_left_with_nothing_between_them(self):
        self.assert_sent(("It fills forms, ticks and clicks.", "forms, ticks, clicks", "forms, ticks and clicks."))

    def test_the_strongest_stop_stands_in_a_gap(self):
        self.assert_sent(
            ("Read it, if you can; then, later, write it.", "Read write", "Read; write."),
            ("Well, then: read it", "read", "read"),
        )
