import io
import tarfile
import zipfile

import pytest

from melserve.models.errors import VoiceError
from melserve.models.importers.files import archives


def write_zip(path, members):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)


def write_tar(path, members, link_to=None):
    with tarfile.open(path, "w:gz") as archive:
        if link_to:
            link = tarfile.TarInfo("link")
            link.type, link.linkname = tarfile.SYMTYPE, str(link_to)
            archive.addfile(link)
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))


@pytest.fixture(params=[write_zip, write_tar])
def unpack(request, tmp_path):
    def unpack(members):
        request.param(tmp_path / "archive", members)
        archives.unpack(tmp_path / "archive", tmp_path / "out", request.param is write_zip)

    return unpack


@pytest.mark.parametrize("name", ["../escaped", "a/../../escaped", "..\\escaped", "{}/escaped"])
def test_no_member_leaves_the_folder(unpack, name, tmp_path):
    with pytest.raises(VoiceError, match="outside its folder"):
        unpack({name.format(tmp_path): b"x"})
    assert not (tmp_path / "escaped").exists()


def test_nothing_is_written_through_a_link(tmp_path):
    write_tar(tmp_path / "archive", {"link/escaped": b"x"}, link_to=tmp_path)
    archives.unpack(tmp_path / "archive", tmp_path / "out", is_zip=False)
    assert not (tmp_path / "escaped").exists()
    assert (tmp_path / "out/link/escaped").read_bytes() == b"x"


def test_limits(unpack, monkeypatch):
    monkeypatch.setattr(archives, "SMALL_BYTES", 1000)
    monkeypatch.setattr(archives, "MAX_MEMBERS", 2)
    with pytest.raises(VoiceError, match="unpacks to more than"):
        unpack({"zeros": bytes(10**6)})
    with pytest.raises(VoiceError, match="more than 2 files"):
        unpack(dict.fromkeys("abc", b""))


def test_a_truncated_tar(tmp_path):
    write_tar(tmp_path / "archive", {"a": bytes(range(256)) * 99})
    (tmp_path / "archive").write_bytes((tmp_path / "archive").read_bytes()[:300])
    with pytest.raises(VoiceError, match="truncated"):
        archives.unpack(tmp_path / "archive", tmp_path / "out", is_zip=False)
