"""A malformed rule is an error at its line and column."""

import pytest

from generator.gen import TOOLKIT
from workshop import generate

# In each rule, ^ marks the column.
MALFORMED = {
    "^9lives.p out": "expected the name of a function or a type",
    "f|^.p out": "expected the name of a function or a type",
    "f.^ out": "expected the name of a parameter",
    "f.p|^ out": "expected the name of a parameter",
    "* ^nullable": "'nullable' is a word for a parameter",
    "f*.p(^) out": "expected a C type",
    "f*.p(int * out^": "expected '|' or ')'",
    "f*.p|q^": "expected a word",
    "f*|g.p ^owned(h$1)": "the subject has no '*' for $1",
    "^f* added(13.0)": "a pattern takes neither 'added'",
    "@^ header(a.h)": "expected the name of a library",
    "f.p^.q out": "expected a space after the subject",
    "f.p^": "expected a word",
    "f.p ^# out": "expected a word",
    "f.p out ^, in": "expected a word",
    "f.p out ^%": "expected a word",
    "f.p ^output": "unknown word 'output'",
    "f.p count(^)": "expected an argument",
    "f.p count(n,^": "expected an argument",
    "f.p count(n^": "expected ',' or ')'",
    "f.p size_from(n ^m)": "expected ',' or ')'",
    "f.p ^count": "'count' takes 1 argument",
    "f.p ^out(n)": "'out' takes 0 arguments",
    "f.p ^pitched(a, b)": "'pitched' takes 3 to 8 arguments",
    "f.p ^owned(9)": "'9' is not a name",
    "f.p ^bytes(n-)": "'n-' is no formula",
    "f.p ^bytes(n ? 1)": "is no formula",
    "f.p ^bytes(12345678901)": "is no formula",
    "f ^out": "'out' is a word for a parameter",
    "f.p ^number": "'number' is a word for a whole function or type",
    "f.p ^soname(x)": "'soname' is a word for a library",
    "f.p in ^out": "'out' does not go with the earlier 'in'",
    "f.p nullable ^nullable": "'nullable' does not go with the earlier 'nullable'",
    "f.p count(n) ^bytes(n)": "'bytes' does not go with the earlier 'count'",
    "f.p owned(g) ^borrowed": "'borrowed' does not go with the earlier 'owned'",
    "f.p destroys ^releases": "'releases' does not go with the earlier 'destroys'",
    "f.p out ^since(13)": "'13' is not a release",
    "f.p out ^before(13.0.1)": "'13.0.1' is not a release",
    "^f.p out since(13.0) before(13.0)": "this rule holds for no release",
    "^f added(13.0) destroys_nothing": "'added' stands alone",
    "^g.p in": "g.p already has a rule, on line 2",
    "^f|g.q|p in since(13.0)": "g.p already has a rule, on line 2",
    "format ^2": "rules of format 2 need a later cubind-gen",
    "format ^one": "expected the format's number",
    "format 1 ^out": "expected the end of the line",
    "^f.p out " + "#" * 5000: "the line is longer than 4096 bytes",
    "^CUstream protocol(pipe)": "the protocols are 'stream', 'event' and 'array'",
    "^@more soname(x)": "a library needs the word",
    "@more ^header(cuda.h) soname(x) status(A, B)": "@more names cuda.h, which belongs to @driver",
    "@driver header(cuda.h) soname(x) ^status(CUstream, B)": "cuda.h declares no enum CUstream",
    "@more header(nvrtc.h) ^uses(nothing)": "no library is called 'nothing'",
    "@driver ^uses(driver)": "use each other",
}


@pytest.mark.parametrize("marked", MALFORMED, ids=lambda marked: marked[:40])
def test_malformed(marked, tmp_path):
    rules = f"# a comment\ng.p out\n\n{marked.replace('^', '')}\n"
    result = generate(TOOLKIT, tmp_path, rules=rules)
    (message,) = result.messages
    assert message.startswith(f"{tmp_path / 'own.rules'}:4:{marked.index('^') + 1}: error: ")
    assert MALFORMED[marked] in message
    assert result.status == 2
    assert not result.out.exists()


def test_tabs_crlf_a_byte_order_mark_and_no_final_newline(tmp_path):
    rules = "\ufeffformat 1\r\n\tcuInit.Flags\tkeyword( first )  # why\r\n*.ordinal keyword(second)"
    result = generate(TOOLKIT, tmp_path, "--strict", rules=rules)
    assert "def cuInit(\n    first:" in result.stub
    assert "def cuDeviceGet(\n    second:" in result.stub
