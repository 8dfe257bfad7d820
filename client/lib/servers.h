/* Several daemons behind one client: telling when their models differ. */
#pragma once

#include "client/lib/client.h"

/* What each server has under one name. */
struct server_models {
    int count;
    const char *const *urls;
    const struct tidld_list *lists[REQ_MAX_SERVERS];  /* NULL where none came */
    const struct tidld_name *models[REQ_MAX_SERVERS]; /* NULL where there is no such name */
};

/* Fails unless every server answers. Free the models even then. */
bool servers_list(struct tidld *client, const char *name, struct server_models *boards,
                  struct tidld_error *error);
void servers_free_models(struct server_models *boards);

/* A version's identity, or "" if there is no such model or version. */
const char *servers_identity(const struct tidld_name *model, int version);

/* Fills in the error for two servers on which `what` has different identities. Returns false. */
bool servers_fail_as_different(const struct server_models *boards, const char *what, int other,
                               const char *const identities[2], struct tidld_error *error);

/*
 * Fails if frames for this model and version (0 for the active one) would run on different
 * networks. The servers are asked before the first frame, and again if results disagree.
 */
bool servers_check_frame(struct tidld *client, const char *model, int version,
                         struct tidld_error *error);
void servers_note_result(struct tidld *client, int version, const struct tidld_result *result);
