from memtool.operations.new_paths import NewPaths


def test_new_paths_differ_from_files_and_from_each_other_in_any_letter_case(folder, write):
    write("Shop/Cache.md", "Text\n")
    paths = NewPaths(folder)
    assert [paths.take("shop", "Cache") for _ in range(2)] == ["Shop/cache-2.md", "Shop/cache-3.md"]
    assert paths.take("shop", "Cache 3") == "Shop/cache-3-2.md"
    assert [paths.take(scope, "One") for scope in ("New", "new/below")] == ["New/one.md", "New/below/one.md"]
