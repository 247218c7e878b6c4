#include "parse/unit.h"

#include "parse/compiler_headers.h"
#include "support/memory.h"
#include "support/text.h"

#include <stdlib.h>
#include <string.h>

#define MAIN_FILE "/cubind-gen/main.c"

/* The main file has an #include for each header. Each is followed by declarations that fail to
 * parse if the header ends in mid-declaration. After all those comes the appendix. */
enum {
    LINES_PER_HEADER = 2
};

static const char *const FIXED_ARGUMENTS[] = {
    "-w",
    "-ferror-limit=0",
    "-fno-spell-checking",
    "-fno-builtin",
    "-isystem",
    COMPILER_HEADERS_FOLDER,
    "-I",
    BUILT_IN_HEADERS_FOLDER,
    "-idirafter",
    LAST_RESORT_FOLDER,
};

char *take_string(CXString string) {
    const char *bytes = clang.getCString(string);
    char *copy = copy_bytes(bytes, bytes ? strlen(bytes) : 0);
    clang.disposeString(string);
    return copy;
}

char *cursor_name(CXCursor cursor) {
    return take_string(clang.getCursorSpelling(cursor));
}

bool is_deprecated(CXCursor cursor) {
    return clang.getCursorAvailability(cursor) == CXAvailability_Deprecated;
}

void add_cursor(List *cursors, CXCursor cursor) {
    CXCursor *copy = NEW(CXCursor);
    *copy = cursor;
    list_add(cursors, copy);
}

static enum CXChildVisitResult add_child(CXCursor child, CXCursor parent, CXClientData children) {
    (void)parent;
    add_cursor(children, child);
    return CXChildVisit_Continue;
}

List cursor_children(CXCursor cursor) {
    List children = {0};
    clang.visitChildren(cursor, add_child, &children);
    return children;
}

static Location locate(Unit *unit, CXSourceLocation source) {
    CXFile file;
    unsigned line, column;
    clang.getExpansionLocation(source, &file, &line, &column, NULL);
    if (!file)
        return NOWHERE;
    CXString name = clang.getFileName(file);
    const char *path = map_get(&unit->paths, clang.getCString(name));
    if (!path) {
        path = format("%s", clang.getCString(name));
        map_put(&unit->paths, path, path);
    }
    clang.disposeString(name);
    return (Location){path, (int)line, (int)column};
}

Location unit_location(Unit *unit, CXCursor cursor) {
    return locate(unit, clang.getCursorLocation(cursor));
}

const Header *unit_header(const Unit *unit, CXCursor cursor) {
    CXFile file;
    clang.getExpansionLocation(clang.getCursorLocation(cursor), &file, NULL, NULL, NULL);
    EACH(Header, header, unit->sources->headers) {
        CXFile its_file = unit->header_files[header_index];
        if (file && (header->is_built_in ? file == its_file : clang.File_isEqual(file, its_file)))
            return header;
    }
    return file && unit->followed.count
               ? map_get(&unit->followed, take_string(clang.getFileName(file)))
               : NULL;
}

static int appendix_line(const Unit *unit, CXSourceLocation source) {
    CXFile file;
    unsigned line;
    clang.getExpansionLocation(source, &file, &line, NULL, NULL);
    /* clang_File_isEqual cannot tell apart files that are not on disk. */
    if (file != unit->main_file)
        return -1;
    return (int)line - 1 - LINES_PER_HEADER * (int)unit->sources->headers.count;
}

int unit_appendix_line(const Unit *unit, CXCursor cursor) {
    return appendix_line(unit, clang.getCursorLocation(cursor));
}

Declaration unit_declaration(Unit *unit, CXCursor cursor) {
    Declaration declared = {.name = cursor_name(cursor),
                            .location = unit_location(unit, cursor),
                            .deprecated = is_deprecated(cursor)};
    const Header *header = unit_header(unit, cursor);
    const char *slash = declared.location.file ? strrchr(declared.location.file, '/') : NULL;
    if (header)
        declared.header = header->name;
    else
        declared.header = slash ? slash + 1 : "compiler";
    return declared;
}

static Location end_of(const Header *header) {
    Location end = {header->path, 1, 1};
    for (const char *byte = header->text; *byte && byte[1]; byte++) {
        end.line += *byte == '\n';
        end.column = *byte == '\n' ? 1 : end.column + 1;
    }
    return end;
}

static _Noreturn void fail_with(Unit *unit, CXDiagnostic diagnostic) {
    const char *message = take_string(clang.getDiagnosticSpelling(diagnostic));
    Location where = locate(unit, clang.getDiagnosticLocation(diagnostic));
    if (!where.file || !equal(where.file, MAIN_FILE))
        fail(where, "%s", message);
    const List *headers = &unit->sources->headers;
    size_t index = (size_t)(where.line - 1) / LINES_PER_HEADER;
    const Header *header = headers->items[index < headers->count ? index : headers->count - 1];
    if (clang.getDiagnosticSeverity(diagnostic) == CXDiagnostic_Fatal)
        fail(IN_FILE(header->path), "%s", message);
    fail(end_of(header), "the header ends inside a declaration: %s", message);
}

static void check_diagnostics(Unit *unit) {
    CXDiagnosticSet diagnostics = clang.getDiagnosticSetFromTU(unit->clang);
    unsigned count = clang.getNumDiagnosticsInSet(diagnostics);
    for (unsigned index = 0; index < count; index++) {
        CXDiagnostic diagnostic = clang.getDiagnosticInSet(diagnostics, index);
        enum CXDiagnosticSeverity severity = clang.getDiagnosticSeverity(diagnostic);
        int line = appendix_line(unit, clang.getDiagnosticLocation(diagnostic));
        if (severity == CXDiagnostic_Error && line >= 0)
            unit->rejected[line] = true;
        else if (severity >= CXDiagnostic_Error)
            fail_with(unit, diagnostic);
    }
}

static void add_file(List *files, const char *path, const char *text) {
    EmbeddedFile *file = NEW(EmbeddedFile);
    *file = (EmbeddedFile){path, text};
    list_add(files, file);
}

static List files_in_memory(const Sources *sources, const char *main_text) {
    List files = {0};
    for (const EmbeddedFile *file = compiler_headers; file->path; file++)
        list_add(&files, file);
    for (const EmbeddedFile *file = embedded_files; file->path; file++) {
        const char *name = built_in_header_name(file->path);
        if (name)
            add_file(&files, format(LAST_RESORT_FOLDER "/%s", name), file->text);
    }
    EACH(Header, header, sources->headers) {
        if (header->is_built_in)
            add_file(&files, header->path, header->text);
    }
    add_file(&files, MAIN_FILE, main_text);
    return files;
}

static void run_clang(Unit *unit, const List *arguments, const char *main_text, unsigned options) {
    List texts = files_in_memory(unit->sources, main_text);
    struct CXUnsavedFile *files = allocate(texts.count * sizeof *files);
    EACH(EmbeddedFile, file, texts) {
        files[file_index] = (struct CXUnsavedFile){file->path, file->text, strlen(file->text)};
    }

    /* The command line alone says where headers are. */
    unsetenv("CPATH");
    unsetenv("C_INCLUDE_PATH");
    unsetenv("CPLUS_INCLUDE_PATH");
    unit->index = clang.createIndex(0, 0);
    enum CXErrorCode error = clang.parseTranslationUnit2(
        unit->index, MAIN_FILE, (const char *const *)arguments->items, (int)arguments->count, files,
        (unsigned)texts.count, options, &unit->clang);
    const Header *first = unit->sources->headers.items[0];
    if (error != CXError_Success)
        fail(IN_FILE(first->path), "libclang could not parse the headers (error %d)", error);
}

static Unit *open_with(const Sources *sources, List arguments, const char *appendix,
                       unsigned options) {
    for (size_t index = 0; index < sizeof FIXED_ARGUMENTS / sizeof *FIXED_ARGUMENTS; index++)
        list_add(&arguments, FIXED_ARGUMENTS[index]);
    EACH(char, folder, sources->folders) {
        list_add(&arguments, "-I");
        list_add(&arguments, folder);
    }
    EACH(char, define, sources->defines)
        list_add(&arguments, format("-D%s", define));

    Text main_text = {0};
    EACH(Header, header, sources->headers)
        text_format(&main_text,
                    "#include <%s>\n_Static_assert(1, \"\"); void cubind_end_%zu(void) {}\n",
                    header->name, header_index);
    text_add(&main_text, appendix);

    Unit *unit = NEW(Unit);
    unit->sources = sources;
    size_t lines = 1;
    for (const char *byte = appendix; *byte; byte++)
        lines += *byte == '\n';
    unit->rejected = allocate(lines * sizeof(bool));
    run_clang(unit, &arguments, text_string(&main_text), options);
    unit->main_file = clang.getFile(unit->clang, MAIN_FILE);
    unit->header_files = allocate(sources->headers.count * sizeof(CXFile));
    EACH(Header, header, sources->headers)
        unit->header_files[header_index] = clang.getFile(unit->clang, header->path);
    return unit;
}

Unit *unit_open(const Sources *sources, bool per_thread_stream, const char *appendix) {
    List arguments = {0};
    list_add(&arguments, "-xc");
    /* Under C99, types lose the alignment that the headers give them with _Alignas. */
    list_add(&arguments, "-std=c11");
    if (per_thread_stream)
        list_add(&arguments, "-DCUDA_API_PER_THREAD_DEFAULT_STREAM");
    Unit *unit =
        open_with(sources, arguments, appendix, CXTranslationUnit_DetailedPreprocessingRecord);
    check_diagnostics(unit);
    return unit;
}

Unit *unit_open_as_cxx(const Sources *sources) {
    List arguments = {0};
    list_add(&arguments, "-xc++");
    list_add(&arguments, "-std=c++17");
    list_add(&arguments, "-nostdinc++");
    return open_with(sources, arguments, "",
                     CXTranslationUnit_KeepGoing | CXTranslationUnit_SkipFunctionBodies);
}

void unit_close(Unit *unit) {
    clang.disposeTranslationUnit(unit->clang);
    clang.disposeIndex(unit->index);
}
