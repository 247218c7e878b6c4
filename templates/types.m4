cbm_note([|The tables for enums, handles and structs. Sizes, offsets and values come from the header.|])

cbm_note([|cbm_type(DESCRIPTOR, PYTHON NAME, KIND, TRAITS, DETAILS). The macros after it write the DETAILS.|])
m4_define([|cbm_type|], [|
cb_type $1 = {
    "$2", .kind = $3, .traits = $4,
$5};
|])
m4_define([|cbm_detail|], [|    .$1 = $2,
|])
m4_define([|cbm_range|], [|    CB_RANGE($1),
|])
m4_define([|cbm_layout|], [|    CB_LAYOUT($1),
|])
m4_define([|cbm_rows|], [|    .$1 = $1_of_$2, .count = CB_COUNT($1_of_$2),
|])

cbm_note([|cbm_enumerators(ENUM, ROWS) of cbm_enumerator(PYTHON NAME, C NAME)|])
m4_define([|cbm_enumerators|], [|
static const int64_t enumerators_of_$1[] = {
m4_define([|cbm_enumerator|], [|    $|][|2,
|])$2};
static const char names_of_$1[] =
m4_define([|cbm_enumerator|], [|    "$|][|1\0"
|])$2    "";
|])

cbm_note([|cbm_choices(ENUM, DESCRIPTOR, ROWS) of cbm_choice(KEY, TYPE, FORM, USAGE, EXTENT)|])
m4_define([|cbm_choices|], [|
static const cb_choice choices_of_$1[] = {
$3};

const cb_choices cb_choices_$1 = {&$2, choices_of_$1, CB_COUNT(choices_of_$1)};
|])
m4_define([|cbm_choice|], [|    {$1, &$2, $3, $4, $5},
|])
m4_define([|cbm_no_choice|], [|    {.key = $1},
|])

cbm_note([|cbm_initial(STRUCT, C TYPE, MACRO)|])
m4_define([|cbm_initial|], [|
static const $2 initial_$1 = $3;
|])

cbm_note([|cbm_members(STRUCT, ROWS) of cbm_member(PYTHON NAME, TYPE, C TYPE OF THE STRUCT, C NAME, DETAILS)|])
m4_define([|cbm_members|], [|
static const cb_member members_of_$1[] = {
$2};
|])
m4_define([|cbm_member|], [|    {"$1", &$2, CB_PLACE($3, $4)$5},
|])
m4_define([|cbm_flexible_member|], [|    {"$1", &$2, .is_flexible = true, .offset = offsetof($3, $4)$5},
|])
cbm_note([|cbm_bit_field(PYTHON NAME, TYPE, FIRST BIT, WIDTH, DETAILS): offsetof cannot give its place|])
m4_define([|cbm_bit_field|], [|    {"$1", &$2, CB_BITS($3, $4)$5},
|])
m4_define([|cbm_member_detail|], [|, .$1 = $2|])
m4_define([|cbm_extent|], [|,
     .extent_count = $1, .extent = (const cb_field[]){$2
     }|])
m4_define([|cbm_field_term|], [|
         CB_FIELD($1, $2),|])
m4_define([|cbm_number_term|], [|
         {.offset = $2},|])
m4_define([|cbm_extras|], [|,
     .extras = &(const cb_member_extras){$1}|])
