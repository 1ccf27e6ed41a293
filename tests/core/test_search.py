from chimera import files, search


def found(texts, query):
    index = search.Index(map(search.terms, texts))
    return [texts[position] for position in index.search(search.keywords(query))]


def test_a_rare_word_outranks_a_common_one_and_grammar_finds_nothing():
    texts = ["the red car", "the red bus", "the blue van"]
    assert found(texts, "red vans") == ["the blue van", "the red car", "the red bus"]
    assert found(texts, "the") == found([], "red") == found([""], "red") == []


def test_case_accents_and_unspaced_scripts():
    texts = ["Le CAFÉ ferme", "数据库在端口上运行", "C++ builds"]
    for text, query in zip(texts, ["cafe", "数据库的端口", "c++"], strict=True):
        assert found(texts, query) == [text]


def test_stored_terms_never_change():
    assert search.terms("Running Ærø's C# 東京") == ["run", "aero", "s", "c#", "東", "京", "東京"]


def test_new_records_leave_an_unfinished_line_for_next_time(tmp_path):
    path = tmp_path / "log.jsonl"
    assert files.read_new_records(path, 0) == ([], 0)
    path.write_bytes(b'{"n": 1}\n{"torn\n[2]\n{"n": ')
    records, offset = files.read_new_records(path, 0)
    assert records == [{"n": 1}]
    with path.open("ab") as file:
        file.write(b'3}\n{"other": 4}\n')
    assert files.read_new_records(path, offset, containing='"n"') == (
        [{"n": 3}],
        path.stat().st_size,
    )
