import zipfile

import docx
import pypdf
import pytest
from docx.oxml import OxmlElement
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject

from chimera.contracts import DocumentReader


def make_pdf(name, pages, password=None):
    def dictionary(**items):
        return DictionaryObject({NameObject(f"/{key}"): value for key, value in items.items()})

    font = dictionary(Subtype=NameObject("/Type1"), BaseFont=NameObject("/Helvetica"))
    writer = pypdf.PdfWriter()
    for text in pages:
        page, content = writer.add_blank_page(200, 200), DecodedStreamObject()
        content.set_data(f"BT /F 9 Tf ({text}) Tj ET".encode())
        page[NameObject("/Resources")] = dictionary(Font=dictionary(F=font))
        page.replace_contents(content)
    if password is not None:
        writer.encrypt(password, "owner", algorithm="AES-128")
    writer.write(name)


@pytest.fixture
def pages(make_runtime, workspace):
    return lambda kind, name: list(make_runtime().one(DocumentReader, kind).pages(workspace / name))


@pytest.mark.parametrize("password", [None, ""])
def test_a_pdf_has_its_pages(pages, password):
    make_pdf("a.pdf", ["one", "", "three"], password)
    assert pages("pdf", "a.pdf") == ["one", "", "three"]


def test_a_docx_has_its_pages_tables_and_tracked_insertions(pages):
    document = docx.Document()
    paragraph = document.add_paragraph("one ")
    inserted = OxmlElement("w:ins")
    inserted.append(paragraph.add_run("added")._r)
    paragraph._p.append(inserted)
    document.add_page_break()
    document.add_paragraph().add_run("two")._r.insert(0, OxmlElement("w:lastRenderedPageBreak"))
    for cell, text in zip(document.add_table(1, 2).rows[0].cells, "ab", strict=True):
        cell.text = text
    document.add_paragraph().add_run("three")._r.insert(0, OxmlElement("w:lastRenderedPageBreak"))
    document.save("a.docx")
    assert pages("docx", "a.docx") == ["one added", "two\na | b |", "three"]


@pytest.mark.parametrize(
    "data",
    [
        "<style>p{}</style><p>Привет &amp; x_y".encode(),
        "<p>Привет &amp; x_y".encode("utf-16"),
        "<meta charset=koi8-r><p>Привет &amp; x_y".encode("koi8-r"),
        ("<div>" * 2000 + "Привет &amp; x_y").encode(),
    ],
    ids=["utf-8", "utf-16", "declared", "deep"],
)
def test_html_is_one_page_of_text(pages, tree, data):
    tree({"a.html": data})
    assert pages("html", "a.html") == ["Привет & x_y"]


def test_a_long_document_is_read_in_steps(call):
    make_pdf("a.PDF", ["a" * 20_000, "b" * 30_000 + "end", "last"])
    assert call("read_document", path="a.PDF").endswith("aaa\n[go on with page=2]")
    assert call("read_document", path="a.PDF", page=2).endswith("bbb\n[go on with page=2, part=2]")
    reply = call("read_document", path="a.PDF", page=2, part=2)
    assert reply == "[page 2 of 3]\nend\n[page 3 of 3]\nlast"
    assert "only 3 pages" in call("read_document", path="a.PDF", page=4)


def test_what_cannot_be_read_says_why(call, tree):
    tree({"bad.pdf": "%PDF-1.4 junk", "bad.docx": "junk", "a.xyz": ""})
    make_pdf("locked.pdf", ["x"], "secret")
    make_pdf("scan.pdf", [""])
    with zipfile.ZipFile("bomb.docx", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("word/document.xml", bytes(51_000_000))
    causes = {"bad.pdf": "as PDF", "bad.docx": "as DOCX", "a.xyz": ".docx", "scan.pdf": "OCR"}
    for path, cause in (causes | {"locked.pdf": "password", "bomb.docx": "limit"}).items():
        reply = call("read_document", path=path)
        assert reply.startswith("error:") and cause in reply
    assert "read_document" in call("read_file", path="scan.pdf")
