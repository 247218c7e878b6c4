#include "manifest/manifest.h"

#include "support/map.h"

void keep_to_format_1(Api *api, const Api *stored) {
    Map names = {0};
    EACH(Typedef, alias, stored->typedefs)
        map_put(&names, alias->declared.name, alias);
    EACH(Constant, constant, stored->constants)
        map_put(&names, constant->declared.name, constant);
    List typedefs = {0}, constants = {0};
    EACH(Typedef, alias, api->typedefs)
        if (!alias->is_macro || map_get(&names, alias->declared.name))
            list_add(&typedefs, alias);
    EACH(Constant, constant, api->constants)
        if (!constant->is_wrapped || map_get(&names, constant->declared.name))
            list_add(&constants, constant);
    api->typedefs = typedefs;
    api->constants = constants;
    api->macros = api->overloads = api->variables = (List){0};
}
