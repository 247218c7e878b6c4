/* Each library's description as typed fields, and the types that libraries have in common. */
#include "plan/planner.h"

#include "plan/names.h"
#include "rules/descriptions.h"
#include "support/memory.h"
#include "support/text.h"

#include <string.h>

static Library *library_called(const Plan *plan, const char *name) {
    EACH(Library, library, plan->libraries) {
        if (equal(library->name, name))
            return library;
    }
    return NULL;
}

static Description description_of(const Plan *plan, const char *name) {
    return (Description){plan->rules, name, plan->release};
}

static int macro_value(const Plan *plan, const Word *version, size_t index) {
    const char *name = version->arguments.items[index];
    EACH(Constant, constant, plan->api->constants) {
        if (equal(constant->declared.name, name) && constant->value >= 0 &&
            constant->value < (version->arguments.count == 1 ? 1000000 : 1000))
            return (int)constant->value;
    }
    fail(version->location, "the headers do not define %s as a version number", name);
}

int described_release(const Plan *plan, const char *library) {
    const Word *version =
        described_word(&(Description){plan->rules, library, ANY_RELEASE}, WORD_VERSION);
    if (!version)
        return plan->release;
    int first = macro_value(plan, version, 0);
    return version->arguments.count == 2 ? release_number(first, macro_value(plan, version, 1))
                                         : release_number(first / 1000, first % 1000 / 10);
}

static const char *with_major(const char *soname, int major) {
    const char *mark = strstr(soname, "MAJOR");
    return mark ? format("%.*s%d%s", (int)(mark - soname), soname, major, mark + strlen("MAJOR"))
                : soname;
}

static void take_headers(const Plan *plan, Library *library, const Word *header) {
    EACH(char, name, header->arguments) {
        const Library *other = library_of(plan, &(Declaration){.header = name});
        if (other && name_index && can_use(library, other))
            continue; /* both need it, and it stays with the first */
        if (other)
            fail(header->location, "@%s names %s, which belongs to @%s", library->name, name,
                 other->name);
        if (has_string(&plan->api->headers, name))
            list_add(&library->headers, name);
    }
}

static void take_style(Library *library, const Description *description) {
    const char *pythonic = described_text(description, WORD_PYTHONIC);

    const char *error = described_text(description, WORD_RAISES);
    take_naming(library, description);
    bool has_status = described_word(description, WORD_STATUS);
    if (error && !has_status)
        fail(described_word(description, WORD_RAISES)->location, "'raises' needs a 'status'");
    library->error = error || !pythonic || !has_status ? error : format("%sError", pythonic);
    library->has_bare_results = library->error || !has_status;
}

static List file_patterns(const Library *library, const Description *description, WordId id) {
    const Word *word = described_word(description, id);
    List patterns = {0};
    for (size_t i = 0; word && i < word->arguments.count; i++)
        list_add(&patterns, with_major(word->arguments.items[i], library->major));
    return patterns;
}

static void take_loading(Library *library, const Description *description) {
    library->soname =
        with_major(required_word(description, WORD_SONAME)->arguments.items[0], library->major);
    library->wheel = described_text(description, WORD_WHEEL);
    const char *dll = described_text(description, WORD_DLL);
    library->dll = dll ? with_major(dll, library->major) : library->soname;
    library->files_in_wheel = file_patterns(library, description, WORD_FILE_IN_WHEEL);
    library->companions = file_patterns(library, description, WORD_COMPANION);
    library->stamp = described_text(description, WORD_STAMP);
    library->pathfinder_name = described_text(description, WORD_PATHFINDER);
    library->advice = described_text(description, WORD_ADVICE);
}

static void check_module_name(const char *name, Location where) {
    if (!equal(python_identifier(name), name) || *name == '_' || equal(name, "cubind") ||
        equal(name, "safe"))
        fail(where, "a module cannot be called '%s'", name);
}

void add_library(Plan *plan, const char *name) {
    const Description description = description_of(plan, name);
    const Word *header = described_word(&description, WORD_HEADER);
    if (!header || !has_string(&plan->api->headers, header->arguments.items[0]))
        return;
    check_module_name(name, header->location);
    const char *title = described_text(&description, WORD_TITLE);
    int release = described_release(plan, name);
    Library *library = NEW(Library);
    *library = (Library){
        .name = name,
        .title = title ? title : name,
        .module = plan->is_standalone ? name : format("%s.%s", plan->package, name),
        .safe_module = plan->is_standalone ? format("%s.safe", name)
                                           : format("%s.safe.%s", plan->package, name),
        .manual = described_text(&description, WORD_MANUAL),
        .major = release / 1000,
        .minor = release % 1000,
    };
    take_style(library, &description);
    library->by_hand = described_list(&description, WORD_BY_HAND);
    if ((library->suffix || library->by_hand.count) && (plan->is_standalone || !library->error))
        fail(header->location, "'records' and 'by_hand' are for cubind's own libraries that raise");
    take_loading(library, &description);
    List uses = described_list(&description, WORD_USES);
    EACH(char, used, uses) {
        if (!library_called(plan, used))
            fail(header->location, "@%s uses @%s, which this release lacks", name, used);
        list_add(&library->uses, library_called(plan, used));
    }
    take_headers(plan, library, header);
    list_add(&plan->libraries, library);
}

static bool has_zero(const Enum *enumeration) {
    EACH(Enumerator, enumerator, enumeration->enumerators) {
        if (enumerator->value == 0)
            return true;
    }
    return false;
}

/* The enum in `Struct.member`, or null. */
static BoundType *status_in_struct(const Plan *plan, Library *library, const char *name) {
    size_t length = strcspn(name, ".");
    library->status_type = copy_bytes(name, length);
    library->status_member = name + length + 1;
    const BoundType *type = named_type(plan, library->status_type);
    const Field *field = type ? find_field(type, library->status_member) : NULL;
    return field && field->form == FORM_VALUE ? field->type : NULL;
}

static bool is_returned_integer(const Plan *plan, const char *name) {
    EACH(Function, function, plan->api->functions) {
        const Type *result = function->signature->result;
        if (type_resolve(result)->kind == TYPE_INTEGER && equal(type_declare(result, ""), name))
            return true;
    }
    return false;
}

void find_status(Plan *plan, Library *library) {
    const Description description = description_of(plan, library->name);
    const Word *status = described_word(&description, WORD_STATUS);
    if (!status)
        return;
    const char *name = status->arguments.items[0], *header = library->headers.items[0];
    BoundType *type =
        strchr(name, '.') ? status_in_struct(plan, library, name) : named_type(plan, name);
    if (!library->status_member && (!type || type->kind != KIND_ENUM) &&
        is_returned_integer(plan, name))
        library->status_type = name;
    if (library->status_type && (type ? type->kind != KIND_ENUM : !library->status_member))
        type = !library->status_member || is_count(type) ? integer_status(plan, library) : NULL;
    if (!(library->status = type) || type->kind != KIND_ENUM || !can_use(library, type->library))
        fail(status->location,
             "%s declares no enum %s, and no function that returns such an integer", header, name);
    if (!has_zero(type->enumeration))
        fail(status->location, "%s has no enumerator of value 0, which would mean success", name);
    library->has_negative_statuses = type->is_made_up;
    EACH(Enumerator, enumerator, type->enumeration->enumerators) {
        library->has_negative_statuses |= enumerator->value < 0;
    }
    library->invalid_handle = status->arguments.count > 1 ? status->arguments.items[1] : NULL;
    if (library->invalid_handle && !is_constant(plan, library->invalid_handle))
        fail(status->location, "%s declares no %s", header, library->invalid_handle);
}

static BoundFunction *named_function(const Plan *plan, const Library *library, const Word *word,
                                     size_t index, int outputs) {
    BoundFunction *function = map_get(&plan->functions, word->arguments.items[index]);
    bool fits = function && !function->is_left_out && function->library == library &&
                function->returns_status && function->slots.count == (size_t)outputs;
    for (size_t i = 0; fits && i < function->slots.count; i++) {
        const Slot *slot = function->slots.items[i];
        fits = slot->shape == SHAPE_OUT_VALUE && is_count(slot->type);
    }
    if (!fits)
        fail(word->location, "%s must return a status and take %s",
             (char *)word->arguments.items[index], outputs ? "one integer output" : "nothing");
    return function;
}

/* An older header may lack it, and then a status has no text. */
static BoundFunction *find_status_text(const Plan *plan, const Description *description) {
    const Word *word = described_word(description, WORD_STATUS_TEXT);
    BoundFunction *function = word ? map_get(&plan->functions, word->arguments.items[0]) : NULL;
    if (!function || function->is_left_out)
        return NULL;
    if (function->argument_count != 1 || function->output_count != 1)
        fail(word->location, "%s must take a status and give its text", function->name);
    return function;
}

void find_named_functions(const Plan *plan, Library *library) {
    const Description description = description_of(plan, library->name);
    library->status_text = find_status_text(plan, &description);
    const Word *word = described_word(&description, WORD_NEWEST);
    library->get_release = word ? named_function(plan, library, word, 0, 1) : NULL;
    if (!(word = described_word(&description, WORD_LAST_ERROR)))
        return;
    library->get_error = named_function(plan, library, word, 0, 0);
    library->peek_error = named_function(plan, library, word, 1, 0);
    library->probe = named_function(plan, library, word, 2, 1);
    /* Only peek: other users of the library, such as PyTorch, must still find their error. */
    library->get_error->symbol = library->peek_error->symbol;
}

/* A name may be of a header that was not found. */
void add_reexports(const Plan *plan, Library *library) {
    const Description description = description_of(plan, library->name);
    List names = described_list(&description, WORD_REEXPORTS);
    EACH(char, name, names) {
        BoundType *type = named_type(plan, name);
        if (!type || !type->library || type->library == library)
            continue;
        Alias *alias = NEW(Alias);
        *alias = (Alias){name, type};
        list_add(&library->aliases, alias);
    }
}

static void note_use(const Plan *plan, Library *library, const BoundType *type) {
    if (!type || !type->library || type->library == library)
        return;
    const Description description = description_of(plan, library->name);
    if (!can_use(library, type->library))
        fail(required_word(&description, WORD_HEADER)->location,
             "@%s uses the type %s, so it needs the word uses(%s)", library->name, type->name,
             type->library->name);
    EACH(BoundType, known, library->used_types) {
        if (known == type)
            return;
    }
    list_add(&library->used_types, type);
}

static void note_choices(const Plan *plan, Library *library, const BoundType *selector) {
    for (size_t i = 0; selector && i < selector->choices.count; i++)
        note_use(plan, library, ((Choice *)selector->choices.items[i])->type);
}

void find_used_types(const Plan *plan, Library *library) {
    note_use(plan, library, library->status);
    EACH(Alias, alias, library->aliases) {
        note_use(plan, library, alias->type);
    }
    EACH(BoundType, type, library->types) {
        note_use(plan, library, type->result);
        note_use(plan, library, type->accepts);
        note_choices(plan, library, type);
        EACH(Field, field, type->fields) {
            note_use(plan, library, field->type);
            note_use(plan, library, field->type ? field->type->accepts : NULL);
        }
    }
    EACH(BoundFunction, function, library->functions) {
        EACH(Slot, slot, function->slots) {
            note_use(plan, library, slot->type);
            note_use(plan, library, slot->resource_type);
            note_use(plan, library, slot->type->accepts);
            note_choices(plan, library, slot->type);
        }
    }
}
