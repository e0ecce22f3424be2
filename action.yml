name: gravlock
description: Verify a pull request by its tests, have Gemini review it, or both.

inputs:
  run:
    description: verify, review or both
    default: verify
  base:
    description: The git ref to compare with. By default, the pull request's base branch.
  working-directory:
    description: The project's folder
    default: "."
  verify:
    description: The check, such as `npm test`. By default, the project's usual one.
  expect:
    description: With `fix`, verify fails unless a test goes from failing to passing.
  fail-on:
    description: Review fails on a confirmed finding this severe, or worse. Empty for none.
    default: high
  model:
    description: The model that reviews
  gemini-api-key:
    description: The key that review needs. Verify is never given it.

# An input reaches a script only through `env`. Written into the script, it would be run as code.
runs:
  using: composite
  steps:
    - id: build
      name: Build gravlock
      shell: bash
      env:
        RUN: ${{ inputs.run }}
        BASE: ${{ inputs.base }}
      run: |
        refuse() { echo "::error title=gravlock::$1"; exit 2; }
        [[ $RUN =~ ^(verify|review|both)$ ]] || refuse "The input run must be verify, review or both."
        [[ $BASE || $GITHUB_BASE_REF ]] || refuse "This is not a pull request, so set the input base."
        cd "$GITHUB_ACTION_PATH"
        npm ci --include=dev --ignore-scripts --no-audit --no-fund
        npm run build

    # Before verify, so that none of the change's code has run when the key is in use.
    - name: Review
      if: inputs.run != 'verify'
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
        FAIL_ON: ${{ inputs.fail-on }}
        MODEL: ${{ inputs.model }}
        KEY: ${{ inputs.gemini-api-key }}
      run: |
        [[ -z $KEY ]] || export GEMINI_API_KEY="$KEY"
        node "$GITHUB_ACTION_PATH/dist/gravlock.js" review --format github \
          --base="${BASE:-origin/$GITHUB_BASE_REF}" ${FAIL_ON:+"--fail-on=$FAIL_ON"} ${MODEL:+"--model=$MODEL"}

    # Only on a machine that is thrown away after the job, since it lifts a limit of the kernel's.
    - name: Install the sandbox
      if: ${{ !cancelled() && steps.build.outcome == 'success' && inputs.run != 'review' && runner.os == 'Linux' && runner.environment == 'github-hosted' }}
      shell: bash
      run: |
        works() { bwrap --ro-bind / / --unshare-all true 2>/dev/null; }
        works || { sudo apt-get update -qq && sudo apt-get install -y -qq bubblewrap; }
        works || sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0

    - name: Verify
      if: ${{ !cancelled() && steps.build.outcome == 'success' && inputs.run != 'review' }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        BASE: ${{ inputs.base }}
        CHECK: ${{ inputs.verify }}
        EXPECT: ${{ inputs.expect }}
      run: |
        node "$GITHUB_ACTION_PATH/dist/gravlock.js" verify --format github \
          --base="${BASE:-origin/$GITHUB_BASE_REF}" ${CHECK:+"--verify=$CHECK"} ${EXPECT:+"--expect=$EXPECT"}
