/* membership.h: the names of users and groups, and a Team's members. */
#pragma once

#include "varroa/model/schema.h"

#define VR_MAX_TEAM_MEMBERS 1000

/* The form in which users' names are kept and compared: without case or surrounding space. Caller frees. */
char *vr_user_name_fold(const char *name);
bool vr_check_user_name(const char *text, GError **error);
/* Groups' names are compared exactly. */
bool vr_check_group_name(const char *text, GError **error);

/* {"user" or "group", "role"}. */
extern const VrField vr_team_member_fields[];
/* Whether @member names exactly one of a user and a group. @field is its own path, for the error. */
bool vr_team_member_check(const json_t *member, const char *field, GError **error);
/* "user NAME" or "group NAME", which is the same for two members that mean the same. Caller frees. */
char *vr_team_member_key(const json_t *member);
/* The index in @members of the one that means the same as @member, or -1. */
int vr_team_members_find(const json_t *members, const json_t *member);
/* Checks each of a Team's spec.members, and that none is there twice. */
bool vr_team_members_check(const json_t *members, GError **error);
