/* render.h: what a Jenkins controller is sent. No I/O. Results belong to the caller.
 *
 * A node is {"name", "runner", "remoteFS", "executors", "labels", "paused", "machine", "launch",
 * "ssh"?: {"host", "port", "javaPath"?, "login"}}. "machine" is a digest that changes when the node must be
 * made anew, and "launch" one that changes when it must reconnect. No text of a node's may hold "${". */
#pragma once

#include "varroa/base/json.h"

#define VR_JENKINS_MAX_DOCUMENT ((size_t)3 << 20) /* what the plugin reads by default */

/* The Configuration as Code document for @nodes, an object by name, on top of @bundle, which may be NULL. */
json_t *vr_jenkins_render(const json_t *bundle, const json_t *nodes);
/* At least as many bytes as @node adds to the document's text. */
size_t vr_jenkins_node_bytes(const json_t *node);
/* A copy of @document without its secret values, which are appended to @found unless that is NULL. */
json_t *vr_jenkins_hide_secrets(const json_t *document, json_t *found);
