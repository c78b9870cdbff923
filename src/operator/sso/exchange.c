#include "exchange.h"

#include "varroa/base/credential.h"
#include "varroa/base/file.h"
#include "varroa/base/log.h"
#include "varroa/base/text.h"
#include "varroa/base/tls.h"
#include "varroa/base/workers.h"

#define MAX_SIGNING_IN 256
#define AT_ONCE 16

typedef struct {
    VrSsoProvider *provider;
    VrSsoWork work;
    VrSsoQuestion question; /* owned */
    VrSsoAnswer answer;
    GError *error;
    VrIdentityCallback on_identity; /* one of these two */
    VrRedirectCallback on_redirect;
    void *data;
} Exchange;

void vr_sso_provider_unref(VrSsoProvider *provider)
{
    g_rc_box_release_full(provider, provider->clear);
}

void vr_sso_provider_stop(VrProvider *provider)
{
    VrSsoProvider *own = (VrSsoProvider *)provider;
    g_atomic_int_set(&own->stopped, 1);
    vr_sso_provider_unref(own);
}

static void exchange_free(Exchange *exchange)
{
    const VrSsoQuestion *question = &exchange->question;
    const VrSsoAnswer *answer = &exchange->answer;
    const char *texts[] = {question->name,    question->secret,  question->return_url, question->state,
                           question->memo,    question->subject, answer->subject,      answer->name,
                           answer->full_name, answer->email,     answer->memo,         answer->url};
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        vr_secret_free((char *)texts[i]);
    g_ptr_array_unref(answer->groups);
    g_clear_error(&exchange->error);
    vr_sso_provider_unref(exchange->provider);
    g_free(exchange);
}

/* Leaves its groups as the NULL-terminated names that Varroa knows them by. */
static bool admit(const VrSsoProvider *provider, VrSsoAnswer *answer, GError **error)
{
    GPtrArray *groups = answer->groups;
    if (groups->len > VR_SSO_MAX_GROUPS)
        return vr_fail(error, VR_ERROR_TOO_LARGE,
                       "the user is in more groups than the limit of %d; have the provider give only those "
                       "that Varroa needs",
                       VR_SSO_MAX_GROUPS);
    bool is_allowed = !*provider->allowed_groups;
    for (guint i = 0; i < groups->len; i++) {
        g_autofree char *bare = groups->pdata[i];
        groups->pdata[i] = g_strconcat(provider->group_prefix ?: "", bare, NULL);
        is_allowed |= g_strv_contains(provider->allowed_groups, groups->pdata[i]);
    }
    g_ptr_array_add(groups, NULL);
    /* Whoever typed a password is told no more than that it was refused. */
    if (!is_allowed)
        vr_log("operator", "%.100s is in no group of --sso-allowed-group", answer->name ?: answer->subject);
    return is_allowed || vr_fail(error, VR_ERROR_UNAUTHORIZED,
                                 "the user is in none of the groups that may sign in; ask an admin");
}

static void ask(void *data)
{
    Exchange *exchange = data;
    VrSsoProvider *provider = exchange->provider;
    if (g_atomic_int_get(&provider->stopped))
        vr_fail(&exchange->error, VR_ERROR_UNAVAILABLE, "the server is stopping; try again");
    else if (exchange->work(provider, &exchange->question, &exchange->answer, &exchange->error) &&
             exchange->on_identity)
        admit(provider, &exchange->answer, &exchange->error);
}

static void on_answered(void *data)
{
    Exchange *exchange = data;
    const VrSsoAnswer *answer = &exchange->answer;
    const VrUserIdentity identity = {.subject = answer->subject,
                                     .name = answer->name,
                                     .full_name = answer->full_name,
                                     .email = answer->email,
                                     .groups = (const char *const *)answer->groups->pdata,
                                     .memo = answer->memo,
                                     .trust_ms = answer->trust_ms};
    exchange->provider->signing_in -= !exchange->question.subject;
    if (exchange->on_identity)
        exchange->on_identity(exchange->data, exchange->error ? NULL : &identity, exchange->error);
    else
        exchange->on_redirect(exchange->data, answer->url, answer->memo, exchange->error);
    exchange_free(exchange);
}

static void begin(VrProvider *base, const VrSsoQuestion *question, const Exchange *outline)
{
    VrSsoProvider *provider = g_rc_box_acquire((VrSsoProvider *)base);
    Exchange *exchange = g_memdup2(outline, sizeof *outline);
    exchange->provider = provider;
    exchange->question =
        (VrSsoQuestion){g_strdup(question->name),  g_strdup(question->secret), g_strdup(question->return_url),
                        g_strdup(question->state), g_strdup(question->memo),   g_strdup(question->subject)};
    exchange->answer.groups = g_ptr_array_new_with_free_func(g_free);

    /* Strangers have a queue of their own, so that they cannot put off a removal. */
    if (!question->subject && ++provider->signing_in > MAX_SIGNING_IN) {
        vr_fail(&exchange->error, VR_ERROR_UNAVAILABLE, "%d sign-ins are waiting for %s already; try again",
                MAX_SIGNING_IN, base->title);
        on_answered(exchange);
        return;
    }
    const VrWorkClaim claim = {question->subject ? "recheck" : "sign-in", base->name, "server", AT_ONCE};
    vr_work_submit(provider->loop, &claim, ask, on_answered, exchange);
}

void vr_sso_identify(VrProvider *provider, VrSsoWork work, const VrSsoQuestion *question,
                     VrIdentityCallback done, void *data)
{
    begin(provider, question, &(Exchange){.work = work, .on_identity = done, .data = data});
}

void vr_sso_redirect(VrProvider *provider, VrSsoWork work, const VrSsoQuestion *question,
                     VrRedirectCallback done, void *data)
{
    begin(provider, question, &(Exchange){.work = work, .on_redirect = done, .data = data});
}

char *vr_sso_read_secret(const char *flag, const char *path, GError **error)
{
    g_autoptr(GError) fault = NULL;
    if (!g_file_test(path, G_FILE_TEST_IS_REGULAR)) {
        vr_fail(error, VR_ERROR_FAILED, "--%s: there is no file %s", flag, path);
        return NULL;
    }
    char *secret = vr_file_read_line(path, &fault);
    if (secret && *secret)
        return secret;
    vr_fail(error, VR_ERROR_FAILED, "--%s: %s", flag, fault ? fault->message : "the file is empty");
    vr_secret_free(secret);
    return NULL;
}

bool vr_sso_check_secret(const char *flag, const char *path, GError **error)
{
    char *secret = path ? vr_sso_read_secret(flag, path, error) : NULL;
    bool is_sound = !path || secret;
    vr_secret_free(secret);
    return is_sound;
}

char *vr_sso_read_authority(const char *flag, const char *path, GError **error)
{
    g_autofree char *pem = vr_credential_read(path, error);
    if (pem && vr_trust_check(&(VrTrust){.ca_pem = pem}, error))
        return g_steal_pointer(&pem);
    g_prefix_error(error, "--%s: ", flag);
    return NULL;
}
