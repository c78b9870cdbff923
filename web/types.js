// What the dashboard reads of the API's answers. `varroa openapi` has them whole.

/** @typedef {Node | string | number | boolean | null | undefined | Children} Child */
/** @typedef {{ [index: number]: Child, length: number }} Children */

/**
 * What a page is given. Its signal fires when the user leaves.
 * @typedef {{ params: string[], signal: AbortSignal }} Visit
 */

/** @typedef {{ name: string, role: string }} Membership */
/** @typedef {{ user?: string, group?: string, role: string }} Member */
/** @typedef {{ name: string, title: string, redirects: boolean }} Provider */
/** @typedef {{ fullName?: string, email?: string, provider?: string, groups?: string[] }} Profile */

/**
 * @typedef {Profile & { name: string, tokenId: string, role: string, tenant?: string, csrfToken?: string,
 *   user?: string, teams?: Membership[] }} Session
 * @typedef {Profile & { name: string, state: 'active' | 'invited' | 'disabled', serverAdmin: boolean,
 *   teams: Membership[], signedInAt?: string, invitation?: { path: string }, serviceTokens?: Token[] }} User
 */

/** @typedef {{ tenant: string, usedBytes: number, protectedBytes: number, budgetBytes: number, full: boolean }} TeamStorage */
/** @typedef {{ event: string, id?: string, tenant?: string, kind?: string, name?: string, pipeline?: string }} News */

/**
 * @typedef {object} Run
 * @property {string} id
 * @property {string} tenant
 * @property {number} number
 * @property {'QUEUED' | 'RUNNING' | 'FINISHED'} state
 * @property {string | null} result
 * @property {string} reason
 * @property {number | null} exitCode
 * @property {string | null} node
 * @property {string[]} [nodes]
 * @property {string} [cloud]
 * @property {string[]} [command]
 * @property {string} [label]
 * @property {string} [image]
 * @property {number} [priority]
 * @property {string} [job]
 * @property {string} [file]
 * @property {string} [pipeline]
 * @property {string} [cause]
 * @property {string} [displayName]
 * @property {string} [description]
 * @property {string} [submittedBy]
 * @property {string} submittedAt
 * @property {string} [startedAt]
 * @property {string} [finishedAt]
 * @property {string} [retryOf]
 * @property {string} [cancelReason]
 * @property {boolean} [logTruncated]
 * @property {string} [logCut]
 * @property {boolean} [logRemoved]
 * @property {boolean} [artifactsRemoved]
 * @property {boolean} [kept]
 * @property {boolean} [awaitsApproval]
 * @property {string} [approvedBy]
 * @property {boolean} [protected]
 * @property {string} [upstream]
 * @property {{ title: string, author: string, url?: string, fork?: string }} [pullRequest]
 * @property {Record<string, string>} [parameters]
 * @property {string} [jenkinsUrl]
 * @property {Record<string, number>} [startDelay]
 * @property {{ url: string, ref?: string, commit?: string }[]} [repositories]
 * @property {{ commit: string, author: string, message: string }[]} [changes]
 * @property {Stage[]} stages
 * @property {Question[]} [inputs]
 * @property {{ passed: number, failed: number, skipped: number }} tests
 * @property {number} [findings]
 * @property {number} [brokenReports]
 * @property {{ files: number, bytes: number }} [artifacts]
 * @property {number} [part]
 * @property {number | null} [position]
 * @property {string | null} [estimatedStartAt]
 * @property {string | null} [estimatedFinishAt]
 */

/**
 * @typedef {object} Stage
 * @property {number} id
 * @property {string} name
 * @property {string | null} result
 * @property {number} [parent]
 * @property {boolean} [parallel]
 * @property {string} startedAt
 * @property {string} [finishedAt]
 */

/**
 * @typedef {object} Delivery
 * @property {string} receivedAt
 * @property {string} event
 * @property {string} [repository]
 * @property {string} [ref]
 * @property {string} [message]
 * @property {{ pipeline: string, message: string, run?: string }[]} outcomes
 */

/** @typedef {{ name: string, type: string, default?: unknown, choices?: string[], description?: string }} Parameter */
/** @typedef {{ name: string, message: string, ok: string, parameters: Parameter[], excludes?: string }} Question */
/** @typedef {{ code: string, message: string, nextStep?: string }} Why */
/** @typedef {{ name: string, status: string, durationMs?: number, message?: string, details?: string }} Test */
/**
 * @typedef {{ tool: string, file: string, message: string, startLine?: number, rule?: string, priority?: string }} Finding
 */
/**
 * @typedef {object} RunReport
 * @property {{ passed: number, failed: number, skipped: number, unlisted: number, items: Test[] }} tests
 * @property {{ total: number, unlisted: number, items: Finding[] }} findings
 * @property {{ total: number, items: { path: string, message: string }[] }} [broken]
 */

/**
 * A Team, Runner, Cloud, Cell, Pipeline or Secret. docs/objects.md has each kind's fields.
 * @typedef {object} Resource
 * @property {string} kind
 * @property {{ name: string, namespace?: string, creationTimestamp: string }} metadata
 * @property {Record<string, any>} spec
 * @property {Record<string, any>} [status]
 */

/**
 * @typedef {object} Statistics
 * @property {number} running
 * @property {number} builds
 * @property {Record<string, number>} results
 * @property {number} faults
 * @property {number | null} meanDurationMs
 * @property {number | null} meanWaitMs
 * @property {string | null} lastBuildAt
 */

/** @typedef {{ time: string, busy: number, queued: number, started: number, meanWaitMs: number | null }} UsagePoint */
/** @typedef {{ executors: number, busy: number, queued: number, stepMs: number, points: UsagePoint[] }} Usage */

/**
 * @typedef {object} Token
 * @property {string} id
 * @property {string} role
 * @property {string} [name]
 * @property {string} [tenant]
 * @property {string} [cell]
 * @property {string} [user]
 * @property {boolean} [revoked]
 * @property {string} [createdBy]
 * @property {string} createdAt
 * @property {string} [expiresAt]
 */

/**
 * @typedef {object} AuditEntry
 * @property {string} id
 * @property {string} time
 * @property {string} actor
 * @property {string} tokenId
 * @property {string} role
 * @property {string} action
 * @property {string} kind
 * @property {string} name
 * @property {string} [tenant]
 * @property {string[]} [fields]
 * @property {string} [detail]
 */
