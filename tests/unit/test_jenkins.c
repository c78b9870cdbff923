#include "support.h"
#include "varroa/base/yaml.h"
#include "varroa/jenkins/bundle.h"
#include "varroa/jenkins/render.h"

#define CREDENTIALS                                                                                          \
    "credentials: {system: {domainCredentials: [{credentials: ["                                             \
    "{aws: {id: safe, scope: SYSTEM}}, {aws: {id: open, scope: GLOBAL}}, {aws: {id: unscoped}}]}]}}\n"
#define OWN "varroa-tenant-payments"

static json_t *compose_files(const char *first, const char *second, GError **error)
{
    json_auto_t *config_map = json_pack("{s{ss* ss}}", "data", "b.yml", second, "a.yaml", first);
    json_auto_t *warnings = json_array();
    return vr_jenkins_compose_bundle(config_map, warnings, error);
}

/* The numbers of the rules that @cloud breaks. */
static char *rules_broken_by(const char *cloud, json_t **checked)
{
    g_autofree char *text = g_strdup_printf("jenkins: {clouds: [%s]}\n" CREDENTIALS, cloud);
    json_auto_t *teams = json_of("{'payments': true, 'search': true}");
    json_auto_t *breaches = json_array();
    *checked = compose_files(text, NULL, NULL);
    cr_assert_not_null(*checked, "%s", cloud);
    json_auto_t *sound = vr_jenkins_check_clouds(*checked, teams, breaches);
    cr_expect_eq(json_array_size(sound), json_array_size(breaches) == 0, "%s", cloud);
    cr_expect_eq(json_array_size(vr_json_at(*checked, "jenkins.clouds")), json_array_size(sound), "%s",
                 cloud);
    GString *rules = g_string_new(NULL);
    for (size_t i = 0; i < json_array_size(breaches); i++)
        g_string_append_c(rules,
                          strstr(json_string_value(json_array_get(breaches, i)), "rule ")[strlen("rule ")]);
    return g_string_free(rules, FALSE);
}

Test(jenkins, each_breach_of_a_cloud_is_named)
{
    static const struct {
        const char *cloud, *rules;
    } cases[] = {
        {"amazonEC2: {name: a, sshKeysCredentialsId: safe, templates: [{labelString: x " OWN "}]}", ""},
        {"amazonEC2: {name: a, templates: [{labelString: " OWN ", amiType: {windowsSSHData: {}}},"
         " {labelString: varroa-tenant-search, amiType: macData}]}",
         ""},
        {"AmazonEc2: {NAME: search, CredentialsID: open, Templates: [{LABELSTRING: x, AmiType: {windowsData: "
         "{}}}]}",
         "1234"},
        {"amazonEC2: {name: a, credentialsId: unscoped, sshKeysCredentialsId: absent, privateKey: k}", "111"},
        {"amazonEC2: {name: a, templates: [{labelString: " OWN " varroa-tenant-search}, {}]}", "22"},
        {"amazonEC2: {name: a, templates: [{labelString: varroa-tenant-nobody}]}", "2"},
        {"amazonEC2: {name: a, templates: {labelString: " OWN "}}", "2"},
        {"eC2Fleet: {name: a, labelString: " OWN
         ", computerConnector: {sshConnector: {credentialsId: safe}}}",
         ""},
        {"eC2Fleet: {name: a, labelString: " OWN
         ", computerConnector: {sshConnector: {credentialsId: open}}}",
         "1"},
        {"eC2Fleet: {name: a, awsCredentialsId: open, computerConnector: {jnlp: {}}}", "123"},
        {"eC2FleetLabel: {name: a}", "2"},
        {"azureVM: {name: a, vmTemplates: [{labels: " OWN ", launcher: ssh}, {labels: " OWN
         ", launcher: {ssh: {}}}]}",
         ""},
        {"azureVM: {cloudName: payments, vmTemplates: [{labels: " OWN ", agentLaunchMethod: SSH}]}", "4"},
        {"azureVM: {name: a, vmTemplates: [{labels: " OWN ", credentialsId: open, launcher: inbound}]}",
         "13"},
        {"kubernetes: {name: a, credentialsId: safe, usageRestricted: true, templates: [{label: " OWN "}]}",
         ""},
        {"kubernetes: {name: a, templates: [{label: " OWN "}]}", "2"},
        {"kubernetes: {name: a, usageRestricted: true}", "2"},
        {"kubernetes: {name: a, usageRestricted: true, templates: [{label: " OWN
         "}, {label: varroa-tenant-search}]}",
         "2"},
        {"docker: {name: payments}", "24"},
        {"amazonEC2", "2"},
        {"{}", "2"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        json_auto_t *checked = NULL;
        g_autofree char *rules = rules_broken_by(cases[i].cloud, &checked);
        cr_expect_str_eq(rules, cases[i].rules, "%s breaks %s", cases[i].cloud, rules);
    }
}

Test(jenkins, a_team_that_is_gone_takes_only_its_own_template)
{
    json_auto_t *bundle = compose_files("jenkins: {clouds: [amazonEC2: {name: a, templates: [{labelString: "
                                        "varroa-tenant-gone}, {labelString: " OWN "}]}]}",
                                        NULL, NULL);
    json_auto_t *teams = json_of("{'payments': true}"), *warnings = json_array();
    json_auto_t *sound = vr_jenkins_check_clouds(bundle, teams, warnings);
    g_autofree char *text = vr_yaml_dump(bundle), *said = vr_json_join(warnings, "");
    cr_expect(json_array_size(sound) == 1 && strstr(text, OWN) && !strstr(text, "gone"), "%s", text);
    cr_expect(strstr(said, "loses its template for the team gone"), "%s", said);
}

Test(jenkins, a_cloud_credential_that_builds_could_read_goes_with_its_cloud)
{
    json_auto_t *checked = NULL;
    g_free(rules_broken_by("amazonEC2: {name: a, credentialsId: open}", &checked));
    g_autofree char *text = vr_yaml_dump(checked);
    cr_expect(!strstr(text, "id: open") && strstr(text, "id: safe") && strstr(text, "id: unscoped"), "%s",
              text);
}

Test(jenkins, files_merge_in_order_of_name_and_in_any_case)
{
    json_auto_t *bundle = compose_files("\xEF\xBB\xBFjenkins:\r\n  list: [1]\r\n  same: x\r\n  blank:",
                                        "Jenkins: {LIST: [2.5], same: x}\n---\ntool: {}\n", NULL);
    json_auto_t *wanted = json_of("{'jenkins': {'list': [1, '2.5'], 'same': 'x', 'blank': ''}, 'tool': {}}");
    cr_expect(json_equal(bundle, wanted));

    static const char *const faults[][2] = {{"jenkins: {same: y}", "b.yml: jenkins.same is already set"},
                                            {"- a list", "b.yml: must be a mapping"},
                                            {"a: [", "b.yml:"},
                                            {"jenkins: {nodes: {}}", "jenkins.nodes must be a list"},
                                            {"credentials: text", "credentials must be a mapping"}};
    for (size_t i = 0; i < G_N_ELEMENTS(faults); i++) {
        g_autoptr(GError) error = NULL;
        cr_assert_null(compose_files("jenkins: {same: x}", faults[i][0], &error));
        cr_expect(g_str_has_prefix(error->message, faults[i][1]), "%s", error->message);
    }
}

Test(jenkins, secrets_are_hidden_wherever_a_bundle_has_them)
{
    json_auto_t *document = compose_files(
        "credentials: {system: {domainCredentials: [{credentials: [{new: {id: kept, anything: s3cret}}]}]}}\n"
        "unclassified: {mailer: {smtpPassword: s3cret, apiToken: [s3cret], accessKey: s3cret, host: kept,"
        " tokenCredentialsId: kept}}",
        NULL, NULL);
    json_auto_t *hidden = vr_jenkins_hide_secrets(document, NULL);
    g_autofree char *text = vr_yaml_dump(hidden);
    g_auto(GStrv) pieces = g_strsplit(text, "kept", -1);
    cr_expect(!strstr(text, "s3cret") && g_strv_length(pieces) == 4, "%s", text);
}

Test(jenkins, what_a_team_wrote_stays_text)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(10);
    for (int round = 0; round < 300; round++) {
        g_autofree char *text = compose(random,
                                        LIST("a", " ", "\n", "\r\n", "\t", ": ", "- ", "#", "'", "\"", "\\",
                                             "é", "\xE2\x80\xA8", "1", "&x"),
                                        1, 30, "");
        json_auto_t *nodes = json_pack("{s{ss ss s{s{ss ss}}}}", "n", "name", "n", "remoteFS", text, "ssh",
                                       "login", "username", text, "privateKey", text);
        json_auto_t *document = vr_jenkins_render(NULL, nodes);
        g_autofree char *sent = vr_yaml_dump(document);
        json_auto_t *read = compose_files(sent, NULL, NULL);
        cr_assert(json_equal(read, document), "%s", sent);
    }
}
