import js from '@eslint/js';

const markup = ['innerHTML', 'outerHTML', 'insertAdjacentHTML', 'srcdoc'];

export default [
  js.configs.recommended,
  {
    rules: {
      'no-undef': 'off', // tsc knows the browser's names
      eqeqeq: 'error',
      'prefer-const': 'error',
      'no-var': 'error',
      'no-eval': 'error',
      'no-shadow': 'error',
      'no-restricted-properties': ['error', ...markup.map((property) => ({ property, message: 'Use h().' }))],
    },
  },
];
