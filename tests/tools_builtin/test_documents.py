import zipfile

import pypdf
import pytest
from pypdf.generic import DecodedStreamObject, DictionaryObject, NameObject, TextStringObject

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


def test_a_pdf_has_what_is_filled_into_its_form(pages):
    make_pdf("a.pdf", ["Name"])
    writer = pypdf.PdfWriter("a.pdf")
    field = {"/Subtype": NameObject("/Widget"), "/FT": NameObject("/Tx")}
    field |= {"/T": TextStringObject("name"), "/V": TextStringObject("Soﬁa")}
    writer.add_annotation(0, DictionaryObject({NameObject(k): v for k, v in field.items()}))
    writer.write("b.pdf")
    assert pages("pdf", "b.pdf") == ["Name\n[name: Sofia]"]


def make_docx(
    body, notes="", namespace="http://schemas.openxmlformats.org/wordprocessingml/2006/main"
):
    links = '<Relationships xmlns="r"><Relationship Type="a/{}" Target="{}"/></Relationships>'
    with zipfile.ZipFile("a.docx", "w") as archive:
        archive.writestr("_rels/.rels", links.format("officeDocument", "/word/main.xml"))
        archive.writestr("word/_rels/main.xml.rels", links.format("footnotes", "notes.xml"))
        for name, content in (("main", f"<body>{body}</body>"), ("notes", notes)):
            root = f'<document xmlns="{namespace}" xmlns:w="{namespace}">{content}</document>'
            archive.writestr(f"word/{name}.xml", root)


def run(text, before=""):
    return f"<r>{before}<t>{text}</t></r>"


def test_a_docx_has_its_pages_tables_and_tracked_insertions(pages):
    rendered = "<lastRenderedPageBreak/>"
    make_docx(
        f"<p>{run('one ')}<ins>{run('added')}</ins><del>{run('gone')}</del></p>"
        f'<p><r><br w:type="page"/></r></p><p>{run("two", rendered)}</p>'
        f"<tbl><tr><tc><p>{run('a')}</p></tc><tc><p>{run('b')}</p></tc></tr></tbl>"
        f"<p>{run('three', rendered)}</p>"
    )
    assert pages("docx", "a.docx") == ["one added", "two\na | b |", "three"]


def test_a_strict_docx_with_a_note_an_equation_and_struck_text(pages):
    square = f"<sSup><e>{run('x')}</e><sup>{run('2')}</sup></sSup>"
    make_docx(
        f'<p>{run("old", "<rPr><strike/></rPr>")}<r><footnoteReference w:id="2"/></r></p>'
        f"<p><oMath><f><num>{square}</num><den>{run('3')}</den></f></oMath></p>",
        f'<footnote w:id="2"><p>{run(" See below.")}</p></footnote>',
        "http://purl.oclc.org/ooxml/wordprocessingml/main",
    )
    assert pages("docx", "a.docx") == ["~~old~~ [note: See below.]\n(x^(2))/(3)"]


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
