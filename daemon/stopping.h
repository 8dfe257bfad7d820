#pragma once

/*
 * How the message begins when a call is refused because of a stop. These words are part of the
 * protocol: clients tell by them that the same call can succeed after a restart.
 */
#define STOPPING "the daemon is stopping"
