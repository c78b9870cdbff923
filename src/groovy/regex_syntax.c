/* Java's regular expressions in PCRE2's syntax. What the two read differently is rewritten or refused. */
#include "runtime.h"

/* To Java 17's \b any letter or digit is part of a word, though to its \w only those of ASCII are. */
#define WORD "[\\p{L}\\p{Nd}\\p{Mn}_]"
#define BOUNDARY "(?(?<=" WORD ")(?!" WORD ")|(?=" WORD "))"
#define NO_BOUNDARY "(?(?<=" WORD ")(?=" WORD ")|(?!" WORD "))"

#define MAX_BEHIND 100

typedef struct {
    Buffer out;
    const char *at, *end;
    unsigned classes; /* how many [ are open */
    bool is_negated;
    bool unrolls; /* lookbehinds */
} Translation;

static const struct {
    const char *java, *posix;
} named_classes[] = {
    {"{Lower}", "lower"},   {"{Upper}", "upper"}, {"{ASCII}", "ascii"}, {"{Alpha}", "alpha"},
    {"{Digit}", "digit"},   {"{Alnum}", "alnum"}, {"{Punct}", "punct"}, {"{Graph}", "graph"},
    {"{Print}", "print"},   {"{Blank}", "blank"}, {"{Cntrl}", "cntrl"}, {"{Space}", "space"},
    {"{XDigit}", "xdigit"},
};

static void copy(Translation *self, size_t length)
{
    length = MIN(length, (size_t)(self->end - self->at));
    vr_buffer_add(&self->out, self->at, length);
    self->at += length;
}

static void copy_through(Translation *self, const char *closer)
{
    const char *found = memmem(self->at, self->end - self->at, closer, strlen(closer));
    copy(self, found ? found - self->at + strlen(closer) : SIZE_MAX);
}

static VrValue invalid(const Translation *self, const char *why)
{
    return vr_throw(self->out.groovy, "PatternSyntaxException", "%s, near \"%.20s\"", why, self->at);
}

static VrValue translate_property(Translation *self)
{
    for (size_t i = 0; i < G_N_ELEMENTS(named_classes); i++) {
        if (strncmp(self->at + 2, named_classes[i].java, strlen(named_classes[i].java)) != 0)
            continue;
        vr_buffer_printf(&self->out, self->classes ? "[:%s%s:]" : "[[:%s%s:]]", self->at[1] == 'P' ? "^" : "",
                         named_classes[i].posix);
        self->at += 2 + strlen(named_classes[i].java);
        return VR_NULL;
    }
    /* Only the general categories, such as \p{Lu}, are the same in both. */
    if (self->at[2] == '{' && strcspn(self->at, "}") > strlen("\\p{Lu"))
        return vr_unsupported(self->out.groovy, "the character class %.*s}", (int)strcspn(self->at, "}"),
                              self->at);
    copy(self, self->at[2] == '{' ? strcspn(self->at, "}") + 1 : 3);
    return VR_NULL;
}

static VrValue translate_escape(Translation *self)
{
    char c = self->at[1];
    if (c == 'p' || c == 'P') {
        TRY(translate_property(self));
    } else if (c == 'Q' || (c == 'x' && self->at[2] == '{')) {
        copy_through(self, c == 'Q' ? "\\E" : "}");
    } else if (c == 'u' && strspn(self->at + 2, "0123456789abcdefABCDEF") >= 4) {
        vr_buffer_printf(&self->out, "\\x{%.4s}", self->at + 2);
        self->at += 6;
    } else if ((c == 'b' || c == 'B') && !self->classes) {
        vr_buffer_add_text(&self->out, c == 'b' ? BOUNDARY : NO_BOUNDARY);
        self->at += 2;
    } else if (c == '0') {
        int digits = (int)MIN(strspn(self->at + 2, "01234567"), self->at[2] <= '3' ? 3U : 2U);
        vr_buffer_printf(&self->out, "\\o{%.*s}", digits, self->at + 2);
        self->at += 2 + digits;
    } else if (g_ascii_isalpha(c) && !strchr("aAbBcdDefGhHknrRsStvVwWxXzZ", c)) {
        return invalid(self, "Illegal/unsupported escape sequence");
    } else {
        copy(self, 2);
    }
    /* After a class such as \w, Java reads a hyphen as itself. */
    if (self->classes && c && strchr("dDhHpPsSvVwW", c) && *self->at == '-')
        vr_buffer_add_text(&self->out, "\\");
    return VR_NULL;
}

/* In Java [a[bc]] is a union, and [[:alpha:]] is one too. */
static VrValue open_class(Translation *self)
{
    bool is_negated = self->at[1] == '^';
    if (self->classes && (is_negated || self->is_negated))
        return vr_unsupported(self->out.groovy, "a character class inside another, where one is negated,");
    if (self->classes++) {
        self->at++;
    } else {
        self->is_negated = is_negated;
        copy(self, 1 + is_negated);
    }
    if (*self->at && strchr("]:.=", *self->at)) {
        vr_buffer_add_text(&self->out, "\\");
        copy(self, 1);
    }
    return VR_NULL;
}

static const char *past_class(const char *at)
{
    for (int depth = 1; *at && depth; at += 1 + (*at == '\\' && at[1]))
        depth += (*at == '[') - (*at == ']');
    return at;
}

/* No fewer than the characters that a group can match, or else over MAX_BEHIND. Leaves @at on its ")". */
static int widest_match(const char **at, int depth)
{
    int widest = 0, width = 0, last = 0;
    while (**at && **at != ')' && widest <= MAX_BEHIND) {
        char c = *(*at)++, *end;
        if (c == '{') {
            long most =
                strtol(*at + (strcspn(*at, ",") < strcspn(*at, "}") ? strcspn(*at, ",") + 1 : 0), &end, 10);
            width += last * (int)(end[-1] == ',' ? MAX_BEHIND + 1 : CLAMP(most, 1, MAX_BEHIND + 1) - 1);
            *at = end + (*end == '}');
        } else if (c == '(') {
            width += last = depth < MAX_BEHIND ? widest_match(at, depth + 1) : MAX_BEHIND + 1;
            *at += **at == ')';
        } else if (c == '*' || c == '+' || (c == '\\' && (!**at || strchr("123456789kQRX", **at)))) {
            width = MAX_BEHIND + 1;
        } else if (c == '|') {
            width = 0;
        } else if (c != '?') {
            *at = c == '['                                 ? past_class(*at)
                  : c != '\\'                              ? *at
                  : (*at)[1] == '{' && strchr("pPx", **at) ? *at + strcspn(*at, "}")
                                                           : *at + 1;
            width += last = 1;
        }
        widest = MAX(widest, width);
    }
    return MIN(widest, MAX_BEHIND + 1);
}

/* PCRE2 looks behind only by a fixed length. So each length is tried, and two callouts test that the match
 * ends where the lookbehind is. Its groups have the same numbers each time. */
static VrValue unroll_lookbehind(Translation *self)
{
    VrGroovy *groovy = self->out.groovy;
    const char *start = self->at + strlen("(?<="), *end = start;
    int widest = widest_match(&end, 0);
    if (widest > MAX_BEHIND || *end != ')')
        return vr_unsupported(groovy, "a lookbehind that may be longer than %d characters", MAX_BEHIND);
    Text inner = vr_text_of(groovy, vr_value_string_sized(groovy, start, end - start));
    inner = vr_text_of(groovy, TRY(vr_regex_translate(groovy, inner, false)));
    vr_buffer_printf(&self->out, "(?C%d)(?%c(?|", CALLOUT_MARK, start[-1]);
    for (int length = 0; length <= widest; length++)
        vr_buffer_printf(&self->out, "%s(?<=(?=(?:%s)(?C%d))[\\s\\S]{%d})", length ? "|" : "", inner.bytes,
                         CALLOUT_AT_MARK, length);
    vr_buffer_add_text(&self->out, "))");
    self->at = end + 1;
    return VR_NULL;
}

static VrValue translate_one(Translation *self)
{
    const char *at = self->at;
    if (self->unrolls && !self->classes && (g_str_has_prefix(at, "(?<=") || g_str_has_prefix(at, "(?<!")))
        return unroll_lookbehind(self);
    if (*at == '\\')
        return translate_escape(self);
    if (*at == '[')
        return open_class(self);
    if (self->classes && at[0] == '&' && at[1] == '&')
        return vr_unsupported(self->out.groovy, "&& in a character class");
    if (!self->classes && *at == '{' &&
        (!g_ascii_isdigit(at[1]) || at[1 + strspn(at + 1, "0123456789,")] != '}'))
        return invalid(self, "Illegal repetition");
    if (!self->classes && at[0] == '(' && at[1] == '*')
        return invalid(self, "Dangling meta character '*'");
    if (!self->classes && at[0] == '(' && at[1] == '?' && !strchr(":=!><", at[2])) {
        char after = at[2 + strspn(at + 2, "imsx-")];
        if (after != ')' && after != ':')
            return vr_unsupported(self->out.groovy, "the group %.4s", at);
    }
    if (self->classes && *at == ']' && --self->classes)
        self->at++;
    else
        copy(self, 1);
    /* No line begins or ends in the middle of CRLF. */
    if (!self->classes && (*at == '^' || *at == '$'))
        vr_buffer_add_text(&self->out, "(?!(?<=\\r)\\n)");
    return VR_NULL;
}

VrValue vr_regex_translate(VrGroovy *groovy, Text java, bool unrolls)
{
    Translation self = {{groovy}, java.bytes, java.bytes + java.length, .unrolls = unrolls};
    while (self.at < self.end && vr_groovy_spend(groovy, 1))
        TRY(translate_one(&self));
    return vr_groovy_spend(groovy, 0) ? vr_buffer_finish(&self.out) : groovy->halted;
}
