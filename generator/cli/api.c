#include "cli/commands.h"

#include "manifest/manifest.h"
#include "parse/parse.h"

#include <stdio.h>

int api_command(const Options *options) {
    List facts = manifest_facts(parse_headers(&options->includes, &options->headers));
    fputs(manifest_text(&facts), stdout);
    return EXIT_FINE;
}
