/* Looks for several patterns in each line of the file that is named on the command line. */
#include <stdio.h>
#include <string.h>

#include "pcre2.h"

static const char *patterns[] = {
    "\\b(if|while|for)\\s*\\((.*?)\\)", "(?i)[a-z_]\\w*(?=\\()", "^\\s*#\\s*(?<word>define|include)\\b",
    "0x[[:xdigit:]]{2,8}|\\d+(?:\\.\\d+)?", "(\\w+) = \\1\\b", "\\((?:[^()]++|(?R))*\\)",
    "(?<!\\p{L})\\p{Lu}{3,}", "\"(?:\\\\.|[^\"\\\\])*\"",
};

int main(int argc, char **argv) {
  FILE *file = argc == 2 ? fopen(argv[1], "rb") : NULL;
  if (!file)
    return 2;
  for (size_t index = 0; index < sizeof patterns / sizeof *patterns; index++) {
    int error;
    PCRE2_SIZE offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)patterns[index], PCRE2_ZERO_TERMINATED,
                                     index % 2 ? 0 : PCRE2_UTF, &error, &offset, NULL);
    if (!code)
      return 1;
    pcre2_match_data *match = pcre2_match_data_create_from_pattern(code, NULL);
    char line[1000], changed[4000];
    for (rewind(file); fgets(line, sizeof line, file);) {
      PCRE2_SIZE room = sizeof changed;
      if (pcre2_match(code, (PCRE2_SPTR)line, strlen(line), 0, 0, match, NULL) > 0)
        pcre2_substitute(code, (PCRE2_SPTR)line, strlen(line), 0, PCRE2_SUBSTITUTE_GLOBAL, match, NULL,
                         (PCRE2_SPTR) "<$0>", 4, (PCRE2_UCHAR *)changed, &room);
    }
    pcre2_match_data_free(match);
    pcre2_code_free(code);
  }
  return 0;
}
