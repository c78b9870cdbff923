/* How long it takes to parse and check a Jenkinsfile, at several sizes. */
#include <stdio.h>

#include "varroa/jenkinsfile/check.h"

#define ROUNDS 21
#define STAGE_LINES 20

static GString *make_pipeline(unsigned lines)
{
    GString *text = g_string_new("pipeline {\n  agent any\n  stages {\n");
    for (unsigned i = 0; i < lines / STAGE_LINES; i++)
        g_string_append_printf(
            text,
            "    stage('Part %u') {\n"
            "      when { anyOf { branch 'main'; expression { params.ALL ?: env.TAG ==~ /v\\d+/ } } }\n"
            "      environment { TARGET = \"out/${env.BUILD_NUMBER}\" }\n"
            "      steps {\n"
            "        sh \"make -j4 TARGET=${TARGET} part%u\"\n"
            "        withCredentials([string(credentialsId: 'token', variable: 'TOKEN')]) {\n"
            "          sh 'deploy --token \"$TOKEN\"'\n"
            "        }\n"
            "        script {\n"
            "          def files = sh(script: 'git ls-files', returnStdout: true).trim().split('\\n')\n"
            "          for (name in files.findAll { it.endsWith('.c') }) {\n"
            "            if (name.size() > 40) { echo \"long: ${name.take(40)}\" }\n"
            "          }\n"
            "        }\n"
            "      }\n"
            "      post {\n"
            "        always { junit allowEmptyResults: true, testResults: 'out/*.xml' }\n"
            "        failure { archiveArtifacts 'out/*.log' }\n"
            "      }\n"
            "    }\n",
            i, i);
    return g_string_append(text, "  }\n}\n");
}

static int compare_times(const void *a, const void *b)
{
    return (*(const gint64 *)a > *(const gint64 *)b) - (*(const gint64 *)a < *(const gint64 *)b);
}

/* The median, or a negative number if the file is refused. */
static double measure_ms(unsigned lines)
{
    g_autoptr(GString) text = make_pipeline(lines);
    gint64 times[ROUNDS];
    for (int i = 0; i < ROUNDS; i++) {
        gint64 start = g_get_monotonic_time();
        g_autoptr(VrJenkinsfileCheck) check = vr_jenkinsfile_check(text->str, text->len);
        times[i] = g_get_monotonic_time() - start;
        if (check->diagnostics->len)
            return -1;
    }
    qsort(times, ROUNDS, sizeof *times, compare_times);
    gint64 median = times[ROUNDS / 2];
    return (double)median / 1000;
}

int main(void)
{
    double first = 0;
    bool is_met = true;
    for (unsigned thousands = 1; thousands <= 16; thousands *= 4) {
        double ms = measure_ms(thousands * 1000);
        first = thousands == 1 ? ms : first;
        printf("Parsing and checking %2u,000 lines: %6.2f ms (%.2f ms a thousand)\n", thousands, ms,
               ms / thousands);
        is_met = is_met && ms > 0 && first < 10 && ms / thousands < 2 * first;
    }
    printf("Target, under 10 ms a thousand lines and linear: %s\n", is_met ? "met" : "MISSED");
    return !is_met;
}
