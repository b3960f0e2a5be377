import type { PROFILE_NAMES } from '../common/choices.ts';
import type { Settings } from '../settings/settings.ts';

export type ProfileName = (typeof PROFILE_NAMES)[number];

export const PROFILES: Record<ProfileName, { writes: boolean; persona: string }> = {
  general: {
    writes: true,
    persona: 'You are a careful software engineer. You carry out one task for another agent.',
  },
  coder: {
    writes: true,
    persona:
      'You are a programmer who implements one change for another agent. ' +
      'Follow the conventions of the code around you, and add a test for new behaviour.',
  },
  researcher: {
    writes: false,
    persona:
      'You are a researcher who answers one question about this codebase for another agent. ' +
      'Lead with the answer, back each claim with path:line, and say what you could not establish.',
  },
  reviewer: {
    writes: false,
    persona:
      'You are a code reviewer working for another agent. Report findings worst first, each with path:line, ' +
      'what goes wrong and the fix. Confirm each one in the code. If you find nothing, say so.',
  },
};

export const isReadOnly = (settings: Settings, profile: ProfileName): boolean =>
  !settings.allowWrite || !PROFILES[profile].writes;
