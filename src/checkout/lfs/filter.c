#include "checkout/lfs.h"
#include "checkout/lfs/filter_script.h"
#include "checkout/repository/repository.h"

#define SCRIPT "lfs-filter"
/* Git runs it at the top of the work tree, whose .git is a file if a build has added that tree. */
#define COMMAND(mode)                                                                                        \
    "\"git_dir=.git; [ -d .git ] || git_dir=$(git rev-parse --git-common-dir); set -- " mode                 \
    " %f; . \\\"$git_dir/" SCRIPT "\\\"\"\n"

/* Not in the main file, where it would make "git lfs install --local" fail. */
void vr_lfs_add_filter(VrGitDirectory *git)
{
    vr_git_directory_append(git, SCRIPT, VR_LFS_FILTER_SCRIPT);
    vr_git_directory_configure(git, "extensions", NULL, "worktreeConfig", "true");
    vr_git_directory_append(git, "config.worktree", "[filter \"lfs\"]\n\trequired = true\n");
    vr_git_directory_append(git, "config.worktree", "\tclean = " COMMAND("clean"));
    vr_git_directory_append(git, "config.worktree", "\tsmudge = " COMMAND("smudge"));
}
