"""The tree of a MusicXML file, plain or zipped, at a cost that the file cannot multiply."""

import contextlib
import io
import zipfile
from typing import NoReturn
from xml.etree import ElementTree
from xml.parsers import expat

from unisynth_jax.errors import UnisynthError

MAX_XML_BYTES = 32 << 20
# More than a real score of that size has.
MAX_TAGS = 3_000_000

_MOST_CONTAINER_BYTES = 1 << 20


def _refuse_declarations(content: bytes) -> None:
    """Entities and default attributes both expand. No DTD is fetched, so only its own count."""

    def doctype(name: str, system: str | None, public: str | None, has_subset: bool) -> None:
        if has_subset:
            raise ValueError("its DOCTYPE declares entities or attributes, which are not expanded")

    def stop(*_: object) -> NoReturn:
        raise StopIteration

    prologue = expat.ParserCreate()
    prologue.StartDoctypeDeclHandler, prologue.StartElementHandler = doctype, stop
    with contextlib.suppress(StopIteration):
        prologue.Parse(content, True)


def _tree(content: bytes) -> ElementTree.Element:
    if content.count(b"<") > MAX_TAGS:
        raise ValueError(f"it has more than the limit of {MAX_TAGS:,} tags")
    _refuse_declarations(content)
    return ElementTree.fromstring(content)


def _member(archive: zipfile.ZipFile, path: str, most_bytes: int) -> bytes:
    if path not in archive.namelist():
        raise ValueError(f"it lacks {path!a}")
    # Only deflate is unpacked piece by piece, and a zip's stated sizes may be false.
    if archive.getinfo(path).compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ValueError("it is not compressed with deflate")
    with archive.open(path) as file:
        if len(unpacked := file.read(most_bytes + 1)) > most_bytes:
            raise ValueError(f"it unpacks to more than the limit of {most_bytes >> 20} MB")
    return unpacked


def _unzipped(content: bytes) -> bytes:
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        container = _tree(_member(archive, "META-INF/container.xml", _MOST_CONTAINER_BYTES))
        if (score := container.find(".//{*}rootfile[@full-path]")) is None:
            raise ValueError("its container names no score")
        return _member(archive, score.attrib["full-path"], MAX_XML_BYTES)


def read_tree(content: bytes, name: str) -> ElementTree.Element:
    if content.startswith(b"PK"):
        try:
            content = _unzipped(content)
        except Exception as error:  # A damaged archive fails in every way.
            cause = "it is damaged or cut short" if isinstance(error, zipfile.BadZipFile) else error
            raise UnisynthError(f"{name}: not a readable .mxl file ({cause})") from error
    try:
        root = _tree(content)
    except (expat.ExpatError, ElementTree.ParseError, ValueError, LookupError) as error:
        raise UnisynthError(f"{name}: is neither MIDI nor readable MusicXML ({error})") from error
    if root.tag != "score-partwise":
        raise UnisynthError(
            f"{name}: holds <{root.tag:.40}>, not <score-partwise>; export it as MusicXML or MIDI"
        )
    return root
