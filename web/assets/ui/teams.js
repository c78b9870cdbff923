// Which team something belongs to, or is made for.
import { get, list, may, me, withQuery } from '../lib/api.js';
import { size } from '../lib/format.js';
import { chosenTeam } from '../lib/router.js';
import { field, input, select } from './forms.js';

/** @param {Resource} team */
export const namespaceOf = (team) => team.spec.pipelines?.agentNamespace ?? team.spec.namespaces?.[0];

/** @param {Resource[]} teams @param {{ metadata: { namespace?: string } }} object */
export const ownerOf = (teams, object) =>
  teams.find((team) => team.spec.namespaces?.includes(object.metadata.namespace))?.metadata.name ?? '';

/** Whether a Runner or Cloud serves the team in view. @param {Resource} machine */
export const isInView = ({ spec }) => !chosenTeam() || (spec.teams ?? [spec.team]).includes(chosenTeam());

/** A control for the team, which a team's own token does not see, and the teams that it offers. @param {string} name */
export async function teamField(name) {
  const teams = (await list('teams')).filter((team) => team.spec.pipelines && may.build(team.metadata.name));
  if (!teams.length) throw new Error('There is no team that can run builds. Create one under Teams first.');
  const names = teams.map((team) => team.metadata.name);
  return {
    control: me.tenant
      ? input(name, { type: 'hidden', value: me.tenant })
      : field('Team', select(name, names, chosenTeam())),
    /** @param {string} team */
    namespace: (team) => namespaceOf(teams[names.indexOf(team)]),
  };
}

/** @param {string} [tenant] @returns {Promise<TeamStorage[]>} */
export const loadStorage = async (tenant = '') => (await get(withQuery('/api/v1/storage', { tenant }))).items;

/** @param {TeamStorage} storage */
export const storageText = ({ usedBytes, budgetBytes }) => `${size(usedBytes)} of ${size(budgetBytes)}`;
