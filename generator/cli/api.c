#include "cli/commands.h"

#include "cli/libraries.h"
#include "manifest/manifest.h"

#include <stdio.h>

int api_command(const Options *options) {
    List facts = manifest_facts(read_api(&options->includes, &options->headers));
    fputs(manifest_text(&facts), stdout);
    return EXIT_FINE;
}
