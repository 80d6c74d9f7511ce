from melserve.models.training.cutting.kept import add_clips


def test_add_clips_backs_up_list_only_if_reformatting_changes_it(tmp_path):
    (tmp_path / "c0.wav").touch()
    content = "path,text,notes\nc0.wav,Go on.,breathy\n"
    (tmp_path / "metadata.csv").write_text(content)
    for _ in range(2):
        add_clips(tmp_path, {}, "en")
    assert (tmp_path / "metadata.csv").read_text() == "path|text\nc0.wav|Go on.\n"
    assert [path.read_text() for path in tmp_path.glob("*.bak")] == [content]
