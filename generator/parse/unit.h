/* One run of clang over the headers, and what all readers of its cursors need. */
#pragma once

#include "model/api.h"
#include "parse/folders.h"
#include "parse/libclang.h"
#include "support/map.h"

typedef struct {
    const Sources *sources;
    CXIndex index;
    CXTranslationUnit clang;
    CXFile main_file;
    CXFile *header_files; /* parallel to sources->headers */
    Map followed;         /* path: the Header that a file counts as a part of */
    Map paths;            /* one copy of each file's path */
    bool *rejected;       /* for each line of the appendix, whether it has an error */
} Unit;

/* Parses the headers and then `appendix`, our own C that asks clang about them. Errors in the
 * appendix are recorded in `rejected`; any other error is fatal. */
Unit *unit_open(const Sources *sources, bool per_thread_stream, const char *appendix);
/* Without C++'s own library, so that the result is the same on any machine. Errors are ignored. */
Unit *unit_open_as_cxx(const Sources *sources);
void unit_close(Unit *unit);

/* Where the cursor is written, before any macro is expanded. */
Location unit_location(Unit *unit, CXCursor cursor);

/* Null unless the cursor is in one of the headers that were asked for. */
const Header *unit_header(const Unit *unit, CXCursor cursor);

/* Counted from 0; negative outside the appendix. */
int unit_appendix_line(const Unit *unit, CXCursor cursor);

Declaration unit_declaration(Unit *unit, CXCursor cursor);

char *take_string(CXString string);
char *cursor_name(CXCursor cursor);
bool is_deprecated(CXCursor cursor);
List cursor_children(CXCursor cursor); /* CXCursor */
void add_cursor(List *cursors, CXCursor cursor);
