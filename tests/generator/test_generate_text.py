"""Header text stays text on its way through m4 and into C and Python."""

import ast
import sysconfig

from gen import ROOT, assert_refused, binds, check_syntax, edit_header, generated_tree, run_generate

ANCHOR = "CUresult CUDAAPI cuInit(unsigned int Flags);"
NAMES = ["dnl", "m4_dnl", "m4_syscmd", "m4_m4exit", "m4___file__", "cbm_function", "divert"]


def add_declarations(headers, text):
    edit_header(headers / "cuda.h", ANCHOR, f"{ANCHOR}\n{text}\n")


def assert_valid(tree, out, headers, name):
    """The stubs parse, and the C files that mention `name` compile."""
    for path, content in tree.items():
        if path.endswith(".pyi"):
            ast.parse(content)
    sources = [out / p for p, text in tree.items() if p.endswith(".c") and name.encode() in text]
    assert sources
    includes = [ROOT / "bindings", out, headers, sysconfig.get_path("include")]
    check_syntax(sources, "-Wall", "-Wextra", "-Werror", *(f"-I{path}" for path in includes))


def test_comments_and_string_macros_change_nothing(headers, tmp_path, reference):
    text = f"m4_syscmd(touch {tmp_path}/ran) m4_m4exit(3) dnl `' [| |] |] $1 @end @file x"
    add_declarations(
        headers, f'/** {text} " */ // {text} */\n#define CU_TEXT "{text} \\" */"\n#define CU_BAR |]'
    )
    assert generated_tree(headers, tmp_path / "out") == reference
    assert not (tmp_path / "ran").exists()


def test_names_of_m4_macros_are_plain_names(headers, tmp_path):
    add_declarations(
        headers,
        f"CUresult cuHostile({', '.join(f'int {name}' for name in NAMES)});\n"
        f"typedef struct {{ {' '.join(f'int {name};' for name in NAMES)} }} CUhostile;\n"
        f"typedef enum {{ {', '.join(NAMES)} }} m4_define;\n"
        "#define m4_undivert 7\n"
        "CUresult m4_esyscmd(m4_define m4_include);",
    )
    tree = generated_tree(headers, tmp_path / "out")
    assert_valid(tree, tmp_path / "out", headers, "m4_")
    for name in (*NAMES, "m4_define", "m4_undivert", "m4_esyscmd", "m4_include"):
        assert binds(tree, name), name
    assert f"cuHostile(int {', int '.join(NAMES)})".encode() in b"".join(tree.values())


def test_a_parameter_may_have_a_name_that_python_or_a_wrapper_uses(headers, tmp_path):
    for name in ("lambda", "self", "args", "status", "result", "module", "errno_"):
        add_declarations(headers, f"CUresult cuHostile_{name}(int {name}, int other);")
    assert_valid(generated_tree(headers, tmp_path / "out"), tmp_path / "out", headers, "cuHostile")


def test_a_group_name_cannot_place_a_file_elsewhere(headers, tmp_path):
    for number, group in enumerate(["m4_dnl", "../../escape", "*/ /*", "CUDA_[|", "é"]):
        add_declarations(
            headers, f"// \\defgroup {group} Title\nCUresult cuHostile{number}(int a);"
        )
    out = tmp_path / "a" / "b" / "out"
    tree = generated_tree(headers, out)
    assert_valid(tree, out, headers, "cuHostile")
    assert len([path for path in (tmp_path / "a").rglob("*") if path.is_file()]) == len(tree)


def test_a_symbol_that_is_no_identifier_is_refused(headers, tmp_path):
    add_declarations(headers, r'CUresult cuHostile(int a) __asm__("m4_dnl\" */ |]");')
    assert_refused(run_generate(headers, tmp_path / "out"), headers / "cuda.h", "asm label")
