/* The binding plan: the API model with every decision made. Emitters read nothing else. */
#pragma once

#include "model/api.h"
#include "support/map.h"

typedef struct Library Library;
typedef struct BoundType BoundType;
typedef struct BoundFunction BoundFunction;
typedef struct SafeFunction SafeFunction;
typedef struct Slot Slot;
/* Incomplete here, so that an emitter cannot read a rule. */
typedef struct Rule Rule;
typedef struct Rules Rules;

/* As the core's cb_kind. */
typedef enum {
    KIND_INTEGER,
    KIND_BOOLEAN,
    KIND_FLOAT,
    KIND_ADDRESS,
    KIND_STRING,
    KIND_ENUM,
    KIND_SCALAR,
    KIND_OPAQUE,
    KIND_CALLBACK,
    KIND_STRUCT,
} Kind;

/* As the core's cb_form. */
typedef enum {
    FORM_VALUE,
    FORM_BITS,
    FORM_ARRAY,
    FORM_BYTES,
    FORM_BUFFER,
    FORM_LIST,
    FORM_KERNEL_PARAMS,
    FORM_LAUNCH_EXTRA,
    FORM_CALLBACK,
    FORM_CONTEXT,
    FORM_HANDLE_ADDRESS,
    FORM_STRING,
} Form;

/* As the core's usage flags. */
enum {
    USE_WRITTEN = 1 << 0,
    USE_NULLABLE = 1 << 1,
    USE_PATH = 1 << 2,
    USE_ON_DEVICE = 1 << 3,
    USE_FILLS_BYTES = 1 << 4,
    USE_OR_ONE = 1 << 5,
    USE_OR_ADDRESS = 1 << 6,
    USE_HEX = 1 << 7,
    USE_OUTPUT = 1 << 8,
    USE_UNSIZED = 1 << 9,
    USE_TEXT = 1 << 10,
    USE_TOUCHED = 1 << 12,
    USE_DEVICE_ONLY = 1 << 13,
    USE_AS_BYTES = 1 << 15,
};

/* A member of a struct, or a parameter of a callback. */
typedef struct {
    const char *name, *python_name;
    const Type *c_type;
    BoundType *type; /* of the value, or of one item */
    Form form;
    unsigned usage;
    List extent;                     /* char: names of other fields, or a number */
    const char *selector, *selected; /* a field, and the enumerator that puts this one in use */
    const char *selected_too;        /* another such enumerator, or null */
    const char *item_size;           /* the field that says how large a unit of the width is */
    const BoundType *item_source;    /* its type if it is no number, so that C must interpret it */
    int64_t bit_offset;              /* of a bit-field, in the struct */
    int bit_width;
    const char *filled;       /* the field that says how many items of this array are in use */
    bool is_flexible;         /* an array that goes on past the end of the struct */
    bool grows;               /* a list that a wrapper makes room for */
    const char *too_small;    /* the status that asks for more of that room, or null */
    const char *preset;       /* what it starts as, or null */
    bool has_presets;         /* its own members start as their type says */
    const char *context_from; /* the symbol that gives a callback's context from this parameter */
    bool by_pointer;          /* a callback's parameter that points at its value */
} Field;

/* The value that goes with an enumerator. */
typedef struct {
    const char *key;
    BoundType *type; /* null for none */
    Form form;
    unsigned usage;
    const char *extent; /* a number or another enumerator; may be null */
} Choice;

/* Which objects of other packages can stand in for a handle. */
typedef enum {
    PROTOCOL_NONE,
    PROTOCOL_STREAM,
    PROTOCOL_ARRAY,
    PROTOCOL_EVENT,
} Protocol;

/* The class that cubind has for a type in a standalone package. Zeroed if there is none. */
typedef struct {
    const char *module, *name;
} Export;

struct BoundType {
    Kind kind;
    const char *name;       /* of the Python class; starts with _ if C has no name for the type */
    const char *c_name;     /* "CUstream", "struct tag" */
    const char *definition; /* for a type that C has no name for: the typedef of `c_name` */
    const char *descriptor; /* the core's cb_type */
    List c_names;           /* char: every name that a rule can use; the first is the main one */
    List aliases;           /* char: the other names in Python */
    Library *library;       /* null for the core's own types */
    const Rule *rule;
    const Enum *enumeration;
    const Record *record; /* a struct's own, or the incomplete one behind a handle */
    const Signature *signature;
    List fields;  /* Field */
    List choices; /* Choice, if some function's argument selects with this enum */
    BoundType *accepts;
    BoundType *result;    /* of a callback; null for void */
    long stopping_answer; /* what a callback that has raised answers */
    BoundFunction *log_size, *log, *destroy;
    List enumerator_prefixes; /* char: an enumerator has a name without each that it starts with */
    Map first_names, last_names; /* enumerator: one more name for it in Python */
    bool has_columns;            /* a record that is a list of structs too */
    bool is_made_up;             /* an enum whose enumerators C has no names for */
    const char *initializer;     /* the macro that a new struct starts as, or null */
    int token_offset;            /* its place among the callbacks that share a context */
    bool shares_context;
    Protocol protocol;
    Export export;
    const char *maker;     /* a Python function that makes this struct, or null */
    List maker_parameters; /* char: one for each field */
    bool is_dimensions;    /* a struct of sizes, for which a number or a tuple will do */
    bool has_presets;      /* a struct that does not start as zeroes */
    bool declares_tag;     /* a header may mention its tag only inside prototypes */
    bool is_planned;
    bool is_portable;             /* a value means the same in another process */
    bool is_number;               /* a scalar that counts or measures something */
    bool is_plain_int;            /* the status module gives this handle as an int */
    bool follows_pointers;        /* of its members, at any depth */
    bool is_destroyed;            /* by some function */
    bool has_lists, has_callback; /* among its members, at any depth */
    bool is_anchor;   /* some callback or option lives until such a handle is destroyed */
    bool is_owned;    /* some function gives it an owner */
    bool is_explicit; /* its owner destroys it only when closed, never when collected */
    bool holds;       /* its owner can keep other objects alive */
    bool is_callable; /* a callback type with a trampoline */
};

typedef enum {
    /* arguments */
    SHAPE_VALUE,
    SHAPE_POINTED, /* one value, passed by pointer */
    SHAPE_STRING,
    SHAPE_BUFFER,
    SHAPE_STRUCT,
    SHAPE_LIST,
    SHAPE_NUMBERS, /* a list of them, updated in place */
    SHAPE_MEMBER,  /* of the struct that is its partner; C has no parameter for it */
    SHAPE_KERNEL_PARAMS,
    SHAPE_LAUNCH_EXTRA,
    SHAPE_CALLBACK,
    SHAPE_CONTEXT,
    SHAPE_OPTION_KEYS,
    SHAPE_OPTION_VALUES,
    SHAPE_CHOSEN,
    SHAPE_BUFFERS,  /* a list of them, whose sizes are another list */
    SHAPE_IN_PLACE, /* a pointer to the very storage of a handle */
    SHAPE_CLEARED,  /* a pointer to a handle, which is destroyed and set to null */
    /* an argument and an output */
    SHAPE_UPDATED,
    /* outputs */
    SHAPE_OUT_VALUE, /* also the function's own result */
    SHAPE_OUT_STRUCT,
    SHAPE_OUT_BYTES,
    SHAPE_OUT_LIST,
    SHAPE_OUT_LENT_LIST, /* CUDA's own array */
    SHAPE_OUT_LENT_BYTES,
    SHAPE_OUT_POINTEE, /* a copy of the one value that a pointer of the library's points at */
    SHAPE_OUT_CHOSEN,
    SHAPE_OUT_CHOSEN_LIST,
    /* neither */
    SHAPE_SIZE_OF,
    SHAPE_PRESET,
    SHAPE_ROOM,    /* the count of an output that grows */
    SHAPE_REQUEST, /* a struct that the wrapper makes, and only the library reads */
} Shape;

/* A parameter, with `text` for a member of it such as ".width"; a number or a constant in `text`
 * alone; or, with `sign` as in a Formula, an operation on other terms. */
typedef struct Term {
    Slot *slot;
    const char *text;
    char sign;
    const struct Term *operands[3];
} Term;

/* A call of another function, for its one output. */
typedef struct {
    BoundFunction *function;
    List arguments; /* Slot: ours, and the output of `function` itself */
} Question;

/* `size`, what `sizer` says, `rows` or `matrix`. */
typedef struct {
    bool is_given;
    const Term *size;
    Slot *slot;              /* if `size` is just that parameter */
    List rows;               /* Term: the 8 of the core's cb_rows */
    List matrix;             /* Term: the 5 of the core's cb_matrix */
    const BoundType *number; /* what an array's items must be, or null */
    const Term *unit;        /* the bytes of each item that it counts, or null for bytes */
    Question sizer;
} Extent;

/* How a result that is no status tells of a failure. */
typedef enum {
    FAILS_NEVER,
    FAILS_IF_NEGATIVE, /* it is then the status, or minus an error number */
    FAILS_WITH_ERRNO,  /* the same, and -1 or null leaves the reason in errno */
    FAILS_IF_NULL,     /* which stands for one status */
    FAILS_IF_JUDGED,   /* a function gives the status for it */
} Failure;

/* What cubind.safe makes of a slot: an owner, or a handle that keeps `parent` alive. */
typedef struct {
    BoundFunction *destroy; /* null if borrowed */
    List arguments;         /* Slot: what `destroy` is called with */
    Slot *parent;
    Slot *holds_like;     /* it keeps alive what this one does */
    List size;            /* Slot: the size of the memory at an address is their product */
    bool is_shared;       /* a second call may give the same value, which is counted */
    bool holds_arguments; /* `parent` keeps the call's other arguments alive */
    bool unless_lent;     /* no new owner if the value is one that was lent to the stream */
} Ownership;

/* What a call does to the handle or address that it is given. */
typedef enum {
    EFFECT_NONE,
    EFFECT_EXCLUSIVE,
    EFFECT_DESTROYS,
    EFFECT_RELEASES,
} Effect;

/* What a wrapper checks about a parameter. `explain` has a sentence for each. */
enum {
    /* before the call */
    CHECK_RANGE = 1 << 0,
    CHECK_ALIVE = 1 << 1,
    CHECK_UNUSED = 1 << 2,
    CHECK_NO_NUL = 1 << 3,
    CHECK_WRITABLE = 1 << 4,
    CHECK_LENGTH = 1 << 5,
    CHECK_COUNTS = 1 << 6,
    CHECK_CHOICE = 1 << 7,
    /* after it */
    CHECK_NONNULL = 1 << 8,
    CHECK_ITEMS_NONNULL = 1 << 9,
    CHECK_TEXT_ENDS = 1 << 10,
    CHECK_WITHIN_ROOM = 1 << 11,
    CHECK_SUCCESS_FIRST = 1 << 12,
};

/* One C parameter. A result that is no status is a slot too: the first, named "return". */
struct Slot {
    const Parameter *parameter;
    const char *name;
    const char *local; /* its variable in the wrapper */
    List keywords;     /* char: the first is its name in Python */
    const Rule *rule;
    Shape shape;
    BoundType *type;          /* of the value, or of one item */
    BoundType *resource_type; /* the same, unless it is an address that stands for a handle */
    unsigned usage, checks;
    Effect effect;
    Extent extent;
    Slot *partner; /* the selector, the context or callback, the keys or values, the sized value */
    int index;     /* among the Python arguments, or -1 */
    int position;  /* among the outputs, or -1 */
    Slot *skipped_by;      /* the flag that passes this output list as null */
    const char *too_small; /* the status that asks for more room, or null */
    const char *preset;    /* what the wrapper passes, or the first room; may be null */
    const char *freer;     /* the symbol that frees what this output pointed at, or null */
    const Field *field;    /* the member that this argument sets, or that this struct gives */
    const Field *outer;    /* the nested struct that has that member, or null */
    bool gives_more;       /* this struct gives further members, each through a slot of its own */
    const Field *growing;  /* the member of this struct that the wrapper makes room for */
    Question locator;      /* says whether the library expects this memory on the GPU */
    const char *per_thread_flag, *legacy_flag; /* the first is added unless the second is set */
    Slot *queued, *in_graph, *in_node, *until, *held_by, *lent_to;
    Slot *held_under;        /* says which of the settings of `held_by` this is */
    Slot *span, *references; /* how many values, or references to this one, the call ends */
    Slot *moved_if;          /* the flags that can hand this handle over to CUDA */
    const char *moved_flag;  /* the one among them that does */
    Slot *moved_count;       /* how many references they hand over */
    BoundFunction *counter;  /* says how long this output list can be */
    List nonzero;            /* Slot: a `nonnull` output may be null if one of these is 0 */
    Ownership *ownership;

    bool is_capacity; /* it says how much room there is, and CUDA how much was used */
    bool is_total;    /* such a count, but CUDA answers how much there is in all */
    bool is_query;    /* a list that is passed as null if it has no room, to ask for the total */
    bool is_result;
    bool is_flag;       /* a list's `skipped_by`, which C has no parameter for */
    bool grows;         /* an output that the call is repeated for, until it has room */
    bool is_copied;     /* what this output points at is copied, so it needs no owner */
    bool is_retyped;    /* its rule has replaced the type that it points at */
    bool has_arguments; /* other slots set members of this struct */
    bool gives_str;     /* a string output that is a str, and empty for null */
    bool is_optional, is_text, is_nonnull, is_valid_on_error;
    bool is_immediate;     /* a chosen value that is passed in place of the pointer */
    bool is_called_once;   /* a callback that is dropped after its first call */
    bool expires_when_run; /* the same, or it is queued on a stream */
    bool reports_options;  /* the call fills in the options that this handle was made with */
    bool replaces;         /* `held_by` lets go of what it kept for that setting */
};

/* Hand-written C that runs around a call: the extension's cb_hook_NAME. */
typedef struct {
    const char *name;
    List slots;   /* Slot: what it is told of */
    List changed; /* Slot: those whose addresses it gets */
} Hook;

struct BoundFunction {
    const Function *function;
    const char *name;   /* in Python */
    const char *symbol; /* what its wrapper calls */
    const char *added;  /* "CUDA 12.4", or null if that is not known */
    Library *library;
    const Rule *rule;
    List slots; /* Slot */
    int argument_count, output_count;
    BoundFunction *like; /* another that ends the same resources */
    bool returns_status;
    bool may_take_arrays; /* whose producers it may have to wait for */
    bool only_describes;  /* work or memory, as for a graph's node, and so waits for none */
    bool queues;          /* it starts work that may run after it has returned */
    bool takes_stream;    /* as a parameter, or in a struct */
    bool waits;           /* a destroy function that may wait for the whole device */
    bool outlives_reset;  /* a destroy function whose resources belong to no context */
    bool frees;           /* a destroy function that does more than undo a registration */
    List aliases;         /* char: its other names in Python */
    bool is_bare;         /* Python gets its outputs without a status */
    const char *answer;   /* the status that means "no" instead of a failure, or null */
    const char *yes;      /* one that means "yes", as success does, or null */
    const char *by_hand;  /* its public name, if Python code around it has that; or null */
    Failure failure;
    const char *null_status; /* what a null result stands for */
    BoundFunction *judge;
    Slot *ended; /* the parameter that it destroys or releases, or null */
    SafeFunction *safe;
    bool is_destroyer; /* cubind.safe can call it to end a resource */
    List hooks;        /* Hook */
    bool is_left_out;
};

/* A library's own name for a type of a library that it uses. */
typedef struct {
    const char *name;
    BoundType *type;
} Alias;

struct Library {
    const char *name, *title, *manual;
    const char *module, *safe_module; /* their full names in Python */
    int major, minor;
    List headers; /* char: those that were found */
    List uses;    /* Library */
    /* loading; all but the first may be null */
    const char *soname, *dll, *wheel, *pathfinder_name, *advice;
    const char *stamp;               /* the text in its file that precedes its release, or null */
    List files_in_wheel, companions; /* patterns, each for Linux or for Windows */
    /* the style of its status module */
    const char *prefix; /* what its names lose, or null */
    const char *suffix; /* what its types lose if its structs are records, or null */
    List by_hand;       /* char: the names that its module takes from cubind._NAME */
    bool is_snake_case;
    bool renames;              /* it has a prefix or is snake_case */
    BoundType *status;         /* may be null */
    const char *status_type;   /* what its functions return, if that is not the enum itself */
    const char *status_member; /* where such a struct has the status, or null */
    bool has_negative_statuses;
    const char *invalid_handle; /* the status for a destroyed handle, or null to raise instead */
    const char *error;          /* the exception for a failure, or null to return the status */
    bool has_bare_results;
    BoundFunction *get_release; /* by which the newest installed copy is chosen, or null */
    /* For a library that records each thread's last error. All or none are null. */
    BoundFunction *get_error, *peek_error, *probe;
    BoundFunction *status_text; /* gives the text for a status; may be null */
    List aliases;               /* Alias */
    List used_types;            /* BoundType, of other libraries */
    List types;                 /* BoundType */
    List functions;             /* BoundFunction, without those left out */
    List constants;             /* Constant */
};

typedef struct {
    const Api *api;
    const Rules *rules;
    const Rules *built_in; /* for a standalone package, where they are not among `rules` */
    const char *package;
    bool is_standalone; /* a user's own library, in a package of its own */
    int release;
    List libraries;  /* Library */
    Map functions;   /* C name: BoundFunction, those left out too */
    Map types;       /* any name: BoundType */
    Map enumerators; /* name: Enumerator */
    Map constants;   /* name: Constant */
    List problems;   /* Problem */
    int left_out_count;
    /* for matching.c */
    Map declared_names;   /* of functions and constants */
    Map names_by_symbol;  /* List of char */
    List applied_rules;   /* AppliedRule */
    Map ruled_subjects;   /* the same, by "owner.part" */
    Map applied_patterns; /* Rule, by its address */
    Map passed_over;      /* PassedOver, by "owner.part" */
} Plan;

typedef enum {
    PROBLEM_IGNORED_RULE,
    PROBLEM_FUNCTION,
    PROBLEM_PARAMETER,
    PROBLEM_MISSING_PARAMETER, /* a rule names one that the function lacks */
    PROBLEM_UNUSED_DESTROY,    /* no rule is `owned` by a function that destroys */
    PROBLEM_UNKNOWN_WORK,      /* no rule says whether a function with a stream queues work */
    PROBLEM_MEMBER,            /* or a callback's parameter */
    PROBLEM_UNION_ARM,
    PROBLEM_ENUMERATOR,
} ProblemKind;

/* Something that the rules do not cover. */
typedef struct {
    ProblemKind kind;
    Location location;
    const char *subject; /* the name of the function or type */
    const char *part;    /* the name of its parameter, member or enumerator, or null */
    const char *message;
    const BoundType *type; /* for a member */
    const Field *field;
} Problem;

Plan *make_plan(const Api *api, const Rules *rules);
/* For the standalone package of one library. */
Plan *make_own_plan(const Api *api, const Rules *rules, const Rules *built_in, const char *library);

/* The rules that the function was planned by, each as a line that ends with its place. */
List quote_rules(const BoundFunction *function);

/* Whether it is an output that Python gets as a list of its type. */
bool gives_list(const Slot *slot);

bool ends_resource(const Slot *slot);

/* Whether it is a handle that is an int with no state, since nothing destroys it. */
bool is_bare_int(const BoundType *type);

/* The member's place in its struct's table. */
int field_number(const BoundType *type, const Field *field);

/* Whether C has a parameter for the slot, and the slots that it has one for. */
bool has_parameter(const Slot *slot);
List parameter_slots(const BoundFunction *function);
/* Whether it stands for a member of the struct that is its partner. */
bool is_member_slot(const Slot *slot);
/* A member after the first that such a struct `gives`. */
bool is_further_output(const Slot *slot);
