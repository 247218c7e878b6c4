/* The macros that are neither an integer nor another name for a function. */
#include "parse/macros.h"

#include "support/memory.h"
#include "support/terms.h"
#include "support/text.h"

enum {
    LINES_PER_PROBE = 4,
    UNDEFINED_LINE = 1,
    TYPEDEF_LINE = 3
};

static void add_names(Map *names, const List *declarations) {
    /* Each kind of declaration starts with its Declaration. */
    EACH(Declaration, declared, *declarations)
        map_put(names, declared->name, declared);
}

static bool is_public(const Macro *macro) {
    const char *name = macro->declared.name;
    bool is_include_guard = !*macro->text && mentions(name, "h hpp included guard");
    return *name != '_' && !is_include_guard;
}

static void add_type(Map *types, Type type) {
    map_put(types, type_declare(&type, ""), new_type(type));
}

/* By their spelling: "CUfoo", "struct CUfoo_st". */
static Map named_types(const Api *api) {
    Map types = {0};
    EACH(Typedef, alias, api->typedefs)
        add_type(&types, (Type){.kind = TYPE_TYPEDEF, .alias = alias});
    EACH(Record, record, api->records)
        add_type(&types, (Type){.kind = TYPE_RECORD, .record = record});
    EACH(Enum, enumeration, api->enums)
        add_type(&types, (Type){.kind = TYPE_ENUM, .enumeration = enumeration});
    return types;
}

/* For each line of the appendix, the type that its typedef names, or null. */
static Type **probed_types(const Api *api, const Unit *unit, size_t lines) {
    Map types = named_types(api);
    Type **found = allocate(lines * sizeof(Type *));
    List top_level = cursor_children(clang.getTranslationUnitCursor(unit->clang));
    EACH(CXCursor, cursor, top_level) {
        int line = cursor->kind == CXCursor_TypedefDecl ? unit_appendix_line(unit, *cursor) : -1;
        if (line >= 0 && !unit->rejected[line])
            found[line] = map_get(&types, take_string(clang.getTypeSpelling(
                                              clang.getTypedefDeclUnderlyingType(*cursor))));
    }
    return found;
}

void add_other_macros(Api *api, const Sources *sources, const List *definitions) {
    Map known = {0};
    add_names(&known, &api->functions);
    add_names(&known, &api->constants);
    add_names(&known, &api->typedefs);
    List others = {0};
    Text probes = {0};
    EACH(Definition, definition, *definitions) {
        const char *name = definition->macro.declared.name;
        if (map_get(&known, name) || !is_public(&definition->macro))
            continue;
        list_add(&others, &definition->macro);
        text_format(&probes, "#ifndef %s\n#error\n#endif\ntypedef %s cubind_probe_%zu;\n", name,
                    definition->is_expression ? name : "int", definition_index);
    }
    if (!others.count)
        return;
    Unit *unit = unit_open(sources, false, text_string(&probes));
    Type **types = probed_types(api, unit, others.count * LINES_PER_PROBE);
    EACH(Macro, macro, others) {
        size_t first_line = macro_index * LINES_PER_PROBE;
        if (unit->rejected[first_line + UNDEFINED_LINE])
            continue;
        Typedef *alias = NEW(Typedef);
        *alias = (Typedef){macro->declared, types[first_line + TYPEDEF_LINE], .is_macro = true};
        if (alias->type)
            list_add(&api->typedefs, alias);
        else
            list_add(&api->macros, macro);
    }
    unit_close(unit);
}
