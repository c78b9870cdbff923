/* The four rules for a cloud in a cell's bundle. */
#include <string.h>

#include "jenkins_private.h"
#include "varroa/base/text.h"
#include "varroa/jenkins/bundle.h"
#include "varroa/model/fence.h"
#include "varroa/model/names.h"

typedef struct {
    const char *name;
    const char *credentials[3]; /* paths in the cloud */
    const char *templates;      /* NULL if the cloud is its own one template */
    const char *template_credential, *labels;
    /* What is wrong with a template's launcher, or NULL. The member is NULL where nodes are pods. */
    const char *(*launcher_fault)(const json_t *template);
} CloudKind;

typedef struct {
    const json_t *bundle, *teams;
    json_t *warnings;
    json_t *exposed;  /* the ids of credentials to take out */
    json_t *breaches; /* this cloud's */
    const CloudKind *kind;
    const char *name;
    char *team; /* of its first template */
} Review;

static bool is_or_has(const json_t *value, const char *name)
{
    return vr_casc_key(value, name) || g_ascii_strcasecmp(json_string_value(value) ?: "", name) == 0;
}

static const char *ec2_launcher_fault(const json_t *template)
{
    const json_t *type = vr_casc_at(template, "amiType");
    return !type || is_or_has(type, "unixData") || is_or_has(type, "macData") ||
                   is_or_has(type, "windowsSSHData")
               ? NULL
               : "amiType must be unixData, macData or windowsSSHData";
}

static const char *fleet_launcher_fault(const json_t *cloud)
{
    return vr_casc_at(cloud, "computerConnector.sshConnector") ? NULL
                                                               : "computerConnector must be sshConnector";
}

static const char *azure_launcher_fault(const json_t *template)
{
    return is_or_has(vr_casc_at(template, "launcher") ?: vr_casc_at(template, "agentLaunchMethod"), "ssh")
               ? NULL
               : "launcher must be ssh";
}

static const CloudKind kinds[] = {
    {"amazonEC2",
     {"credentialsId", "sshKeysCredentialsId"},
     "templates",
     NULL,
     "labelString",
     ec2_launcher_fault},
    {"eC2Fleet",
     {"awsCredentialsId", "credentialsId", "computerConnector.sshConnector.credentialsId"},
     NULL,
     NULL,
     "labelString",
     fleet_launcher_fault},
    {"azureVM", {"azureCredentialsId"}, "vmTemplates", "credentialsId", "labels", azure_launcher_fault},
    {"kubernetes", {"credentialsId"}, "templates", NULL, "label", NULL},
};

G_GNUC_PRINTF(3, 4) static void breach(const Review *review, int rule, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *detail = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *sentence =
        g_strdup_printf("the cloud \"%s\" is not applied: it breaks rule %d: %s", review->name, rule, detail);
    g_autofree char *printable = vr_text_printable(sentence, -1, 500);
    if (!vr_json_contains(review->breaches, printable))
        json_array_append_new(review->breaches, json_string(printable));
}

/* Each entry of a list of clouds or credentials is a map with one key, its kind. */
static json_t *body_of(const json_t *entry)
{
    return json_object_iter_value(json_object_iter((json_t *)entry));
}

static json_t *credential_lists(const json_t *bundle)
{
    json_t *lists = json_array(), *domain;
    size_t index;
    json_array_foreach (vr_casc_at(bundle, "credentials.system.domainCredentials"), index, domain)
        json_array_append(lists, vr_casc_at(domain, "credentials"));
    return lists;
}

static void check_credential(const Review *review, const json_t *holder, const char *path)
{
    const char *id = path ? vr_casc_text(holder, path) : NULL;
    json_auto_t *lists = credential_lists(review->bundle);
    bool found = false;
    for (size_t i = 0; id && i < json_array_size(lists); i++) {
        size_t index;
        json_t *entry;
        json_array_foreach (json_array_get(lists, i), index, entry) {
            if (!vr_str_equal(vr_casc_text(body_of(entry), "id"), id))
                continue;
            found = true;
            if (g_ascii_strcasecmp(vr_casc_text(body_of(entry), "scope") ?: "", "SYSTEM") == 0)
                continue;
            breach(review, 1, "builds could read its credential \"%s\"; give that scope: SYSTEM", id);
            json_array_append_new(review->exposed, json_string(id));
        }
    }
    if (id && !found)
        breach(review, 1, "its credential \"%s\" is not in the bundle; add it there with scope: SYSTEM", id);
}

/* NULL unless it has exactly one reserved label. Caller frees. */
static char *team_of(const Review *review, const json_t *template)
{
    g_auto(GStrv) labels = g_strsplit_set(vr_casc_text(template, review->kind->labels) ?: "", " \t\r\n", -1);
    const char *team = "";
    for (char **label = labels; *label; label++)
        team = vr_label_is_reserved(*label) ? *label + strlen(VR_RESERVED_PREFIX) : team;
    return vr_fence_allows(team, false, (const char *const *)labels) ? g_strdup(team) : NULL;
}

static void check_labels(Review *review, const json_t *template, const char *place)
{
    g_autofree char *team = team_of(review, template);
    if (!team)
        breach(review, 2, "%s%s must hold exactly one label " VR_RESERVED_PREFIX "TEAM", place,
               review->kind->labels);
    else if (!json_object_get(review->teams, team))
        breach(review, 2, "%s%s is for the team %s, which does not exist", place, review->kind->labels, team);
    else if (!review->team)
        review->team = g_strdup(team);
    else if (!review->kind->launcher_fault && !vr_str_equal(team, review->team))
        breach(review, 2,
               "its templates are for both %s and %s; give each team a Kubernetes cloud of its own",
               review->team, team);
}

static void check_template(Review *review, const json_t *template, const char *place)
{
    const char *fault = review->kind->launcher_fault ? review->kind->launcher_fault(template) : NULL;
    check_credential(review, template, review->kind->template_credential);
    check_labels(review, template, place);
    if (fault)
        breach(review, 3, "%s%s, so that the cell dials out", place, fault);
}

/* A pipeline's podTemplate step picks its own labels, so only the cloud itself can say whose a pod is. */
static void check_pod_cloud(const Review *review, const json_t *cloud)
{
    if (!is_or_has(vr_casc_at(cloud, "usageRestricted"), "true") &&
        !json_is_true(vr_casc_at(cloud, "usageRestricted")))
        breach(review, 2, "any team's podTemplate could choose its pods' labels; set usageRestricted: true");
    if (json_array_size(vr_casc_at(cloud, "templates")) == 0)
        breach(review, 2, "it is no team's; add a template with the label " VR_RESERVED_PREFIX "TEAM");
}

/* So that deleting one team does not take a cloud from the others that share it. */
static bool is_left_out(const Review *review, const json_t *templates, size_t index)
{
    g_autofree char *team = team_of(review, json_array_get(templates, index));
    bool serves_others = false;
    for (size_t i = 0; team && !serves_others && i < json_array_size(templates); i++) {
        g_autofree char *other = team_of(review, json_array_get(templates, i));
        serves_others = other && json_object_get(review->teams, other);
    }
    if (!serves_others || json_object_get(review->teams, team))
        return false;
    g_autofree char *sentence = g_strdup_printf(
        "the cloud \"%s\" loses its template for the team %s, which does not exist, so it breaks rule 2",
        review->name, team);
    g_autofree char *printable = vr_text_printable(sentence, -1, 500);
    json_array_append_new(review->warnings, json_string(printable));
    return true;
}

static void check_known_cloud(Review *review, const json_t *cloud)
{
    const CloudKind *kind = review->kind;
    for (size_t i = 0; i < G_N_ELEMENTS(kind->credentials); i++)
        check_credential(review, cloud, kind->credentials[i]);
    if (vr_casc_text(cloud, "privateKey"))
        breach(review, 1, "it has a privateKey of its own; use sshKeysCredentialsId, with scope: SYSTEM");
    json_t *templates = kind->templates ? vr_casc_at(cloud, kind->templates) : NULL;
    if (!kind->templates)
        check_template(review, cloud, "");
    else if (json_is_object(templates))
        breach(review, 2, "%s must be a list", kind->templates);
    for (size_t written = 0, i = 0; i < json_array_size(templates); written++) {
        g_autofree char *place = g_strdup_printf("%s[%zu].", kind->templates, written);
        if (is_left_out(review, templates, i))
            json_array_remove(templates, i);
        else
            check_template(review, json_array_get(templates, i++), place);
    }
    if (!kind->launcher_fault)
        check_pod_cloud(review, cloud);
}

/* NULL if it breaks a rule. */
static json_t *review_cloud(Review review, const json_t *entry)
{
    const json_t *cloud = body_of(entry);
    const char *kind =
        json_object_size(entry) == 1 ? json_object_iter_key(json_object_iter((json_t *)entry)) : "";
    json_auto_t *own_breaches = review.breaches = json_array();
    review.name = vr_casc_text(cloud, "name") ?: vr_casc_text(cloud, "cloudName") ?: kind;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
        review.kind = g_ascii_strcasecmp(kind, kinds[i].name) == 0 ? &kinds[i] : review.kind;
    if (review.kind)
        check_known_cloud(&review, cloud);
    else if (g_ascii_strcasecmp(kind, "eC2FleetLabel") == 0)
        breach(&review, 2, "an eC2FleetLabel takes its labels from the job; use an eC2Fleet");
    else
        breach(&review, 2,
               "only the labels of an amazonEC2, eC2Fleet, azureVM or kubernetes cloud can be checked");
    if (json_object_get(review.teams, review.name))
        breach(&review, 4, "its name is a Team's; choose another");

    g_autofree char *team = review.team;
    json_array_extend(review.warnings, own_breaches);
    return json_array_size(own_breaches) > 0 || !review.kind
               ? NULL
               : json_pack("{ss ss*}", "name", review.name, "podsOf",
                           review.kind->launcher_fault ? NULL : team);
}

static void remove_credentials(json_t *bundle, const json_t *ids)
{
    json_auto_t *lists = credential_lists(bundle);
    size_t index;
    json_t *list;
    json_array_foreach (lists, index, list) {
        for (size_t i = json_array_size(list); i-- > 0;) {
            if (vr_json_contains(ids, vr_casc_text(body_of(json_array_get(list, i)), "id") ?: ""))
                json_array_remove(list, i);
        }
    }
}

json_t *vr_jenkins_check_clouds(json_t *bundle, const json_t *teams, json_t *breaches)
{
    json_auto_t *exposed = json_array();
    json_t *clouds = vr_casc_at(bundle, "jenkins.clouds"), *sound = json_array();
    while (json_array_size(sound) < json_array_size(clouds)) {
        json_t *verdict = review_cloud((Review){bundle, teams, breaches, exposed},
                                       json_array_get(clouds, json_array_size(sound)));
        if (verdict)
            json_array_append_new(sound, verdict);
        else
            json_array_remove(clouds, json_array_size(sound));
    }
    remove_credentials(bundle, exposed);
    return sound;
}

json_t *vr_jenkins_with_cloud_list(json_t *bundle)
{
    json_auto_t *none = json_pack("{s{s[]}}", "jenkins", "clouds");
    bundle = bundle ?: json_object();
    vr_casc_merge(bundle, none, NULL);
    return bundle;
}
