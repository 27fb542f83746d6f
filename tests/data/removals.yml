# Every place that removes a file, or moves or copies one over another, under the reason why no one's work is lost.
# tests/unit/project/test_removals.py finds the places. A plain name or a pattern is no reason: see base/ownership.py.

"It is a tool for the other places, which answer for the path":
  - module_utils/base/files.py:point_link
  - module_utils/base/files.py:remove_tree
  - module_utils/base/files.py:write_file
  - module_utils/base/guests.py:withdraw
  - module_utils/base/network.py:download
  - module_utils/base/network.py:receive
  - module_utils/base/permissions.py:copy

"A record of base/ownership.py shows that gpurig made it":
  - gpurig/_nightly/api.py:nightly_run
  - module_utils/base/files.py:_transient
  - module_utils/base/files.py:building
  - module_utils/base/ownership.py:forget
  - module_utils/runs/snapshots.py:content

"A lock, a hash or a list of files shows that gpurig made it, and no link is followed":
  - module_utils/cleaning/plan.py:erase
  - module_utils/cleaning/plan.py:put_aside
  - module_utils/downloads/preparing.py:_replace
  - module_utils/downloads/preparing.py:run
  - module_utils/generations/unshare.py:_make_private
  - module_utils/runs/local_sources.py:_replace

"A record of gpurig's names this very file":
  - module_utils/base/jobs.py:_in_slurm_job
  - module_utils/base/jobs.py:_start
  - module_utils/base/slurm_job.py:close
  - module_utils/base/slurm_job.py:forget
  - module_utils/root_state/slurm_nodes.py:remember
  - module_utils/wheel_build/store.py:_keep
  - plugin_utils/apply/wheel_exchange.py:_receive
  - plugin_utils/apply/wheel_exchange.py:_share
  - plugin_utils/offline/bundling.py:_commit

"Its content or its target is checked first":
  - module_utils/activation/activate.py:_cargo_mirror
  - module_utils/activation/guesthook.py:_point_main
  - module_utils/base/mutex.py:_break
  - module_utils/base/mutex.py:try_hold
  - module_utils/downloads/hub_cache.py:_link
  - module_utils/downloads/hub_cache.py:_publish_for_modelscope
  - module_utils/downloads/reconcile.py:tend
  - module_utils/downloads/short_links.py:follow
  - module_utils/generations/lifecycle.py:switch
  - module_utils/generations/rollback.py:go_back
  - module_utils/ray/resources.py:remove_link
  - module_utils/root_state/host_records.py:join
  - module_utils/root_state/running_applies.py:announce
  - plugin_utils/session/bootstrap.py:_ONE_AT_A_TIME
  - plugin_utils/transport/code_cache.py:_UNPACK

"What was there is saved first, or is only moved":
  - module_utils/downloads/folder_state.py:_keep
  - module_utils/downloads/folder_state.py:_set_aside
  - module_utils/downloads/folder_state.py:put
  - module_utils/downloads/planted_links.py:out_of_the_way
  - module_utils/generations/checkouts.py:restore
  - module_utils/generations/edits.py:files
  - module_utils/generations/edits.py:take_link
  - module_utils/generations/repair.py:_replace
  - module_utils/generations/repair.py:undo
  - module_utils/runs/folder.py:put_attempt_aside
  - plugin_utils/runs/pulling.py:_place

"This step has just made it, or the folder that it lies in":
  - gpurig/_exec/scripts.py:_SHELL
  - gpurig/_exec/scripts.py:_ZSH_RC
  - gpurig/_nightly/child.py:main
  - module_utils/downloads/derived_folders.py:first_fill
  - module_utils/extensions/installer.py:_admit
  - module_utils/extensions/installer.py:_unpack_source
  - module_utils/generations/pristine_files.py:_copy
  - module_utils/inspection/conductor.py:_login_environment
  - module_utils/install/compile_main.py:compile_one
  - module_utils/install/git.py:_fetch
  - module_utils/install/git.py:_unpack
  - module_utils/install/git.py:resolve
  - module_utils/install/nvidia_archives.py:unpack
  - module_utils/install/sources.py:_install_from_copy
  - module_utils/ray/node.py:running
  - module_utils/runs/launch.py:_make_folders
  - module_utils/runs/launch.py:_take_back
  - module_utils/wheel_build/acceptance.py:_unpack
  - module_utils/wheel_build/adaptation.py:adapt
  - module_utils/wheel_build/store.py:admit
  - plugin_utils/apply/wheel_exchange.py:_drop_greeting
  - plugin_utils/interchange/clone.py:clone
  - plugin_utils/lock/host_tools.py:patchelf
  - plugin_utils/lock/host_tools.py:uv_wheel
  - plugin_utils/lock/path_sources.py:copy_local
  - plugin_utils/lock/project.py:_run
  - plugin_utils/offline/installer.py:script
  - plugin_utils/transport/feed.py:close
  - plugin_utils/transport/feed.py:post
  - plugin_utils/transport/feed.py:take

"Its path has a part that starts with .gpurig":
  - module_utils/checks/carrying.py:run
  - module_utils/contract/manifests.py:forget
  - module_utils/downloads/hub_cache.py:publish
  - module_utils/downloads/reconcile.py:_start_from_remains
  - module_utils/downloads/reconcile.py:_take_delivery
  - module_utils/downloads/reuse_local.py:borrow
  - module_utils/downloads/transfer.py:drop_parts
  - module_utils/downloads/transfer.py:tidy
  - module_utils/runs/launch.py:resume
  - module_utils/runs/nodes/hosts.py:_own_folder
  - plugin_utils/runs/pulling.py:_end

"Its path holds a hash that this step has worked out, of the content or of the job":
  - module_utils/base/meter.py:_write
  - module_utils/downloads/derived_folders.py:workshop
  - module_utils/downloads/job.py:_take_status
  - module_utils/downloads/job.py:work
  - module_utils/downloads/preparing.py:_run_step
  - module_utils/downloads/transfer.py:_move
  - module_utils/install/bytecode.py:_cut_in_store
  - module_utils/install/prefetch.py:work
  - module_utils/install/python_packages.py:install_and_seal
  - module_utils/install/sources.py:_keep_packed
  - module_utils/root_state/offline_inbox.py:fetch
  - module_utils/root_state/offline_inbox.py:move
  - module_utils/wheel_build/candidates.py:_try
  - module_utils/wheel_build/candidates.py:admit_first
  - module_utils/wheel_build/job.py:prepare
  - module_utils/wheel_build/job.py:start
  - module_utils/wheel_build/job.py:work
  - module_utils/wheel_build/launcher.py:_keep
  - module_utils/wheel_build/launcher.py:compile_unit
  - module_utils/wheel_build/workspace.py:discard
  - plugin_utils/apply/shared_root.py:leave
  - plugin_utils/apply/wheel_exchange.py:_await
  - plugin_utils/lock/artifacts.py:sha256_of
  - plugin_utils/lock/host_tools.py:_unpacked
  - plugin_utils/offline/gather.py:_data
  - plugin_utils/offline/gather.py:_git
  - plugin_utils/offline/gather.py:_keep
  - plugin_utils/offline/gather.py:_patchelf
  - plugin_utils/session/metering.py:showing

"It is a cached or bundled copy of a locked file, with other bytes than the lock's":
  - module_utils/install/conda.py:_install_and_seal
  - module_utils/install/unpacked_caches.py:evict_damaged_conda
  - module_utils/root_state/offline_inbox.py:_require_sound
  - plugin_utils/offline/bundling.py:_copy
  - plugin_utils/offline/bundling.py:_drop_damaged
  - plugin_utils/offline/downloads.py:discard
  - plugin_utils/offline/push.py:_LOOK
  - plugin_utils/offline/push.py:_RECEIVE

"It belongs to a package in the prefix that is being filled. A generation with edits is not filled":
  - module_utils/install/bytecode.py:mend
  - module_utils/install/conda.py:_install
  - module_utils/install/nvidia_archives.py:_install
  - module_utils/install/sources.py:_unshare
  - module_utils/install/uv.py:uninstall

"It is gpurig's state or tool, at a place that the released versions have fixed for it":
  - gpurig/_nightly/api.py:nightly_remove
  - gpurig/_nightly/history.py:append
  - module_utils/ray/cluster.py:_stop
  - module_utils/ray/cluster.py:start
  - module_utils/ray/node.py:_keep_logs
  - module_utils/root_state/host_records.py:choose_jit_folder
  - module_utils/root_state/rollback_holds.py:release
  - plugin_utils/apply/markers.py:accept_machine
  - plugin_utils/session/bootstrap.py:_EXTRACT_UV
  - plugin_utils/session/bootstrap.py:_push
  - plugin_utils/session/bootstrap.py:_runtime_script
  - plugin_utils/session/bootstrap.py:discard_damaged_tools

"It only reads such a command in a project's instructions":
  - plugin_utils/interchange/repository/terminal.py:_run

"It lies in a folder that gpurig has just made, or is gpurig's own link to a guest's folder":
  - module_utils/runs/guest_runs.py:copy_tree
  - module_utils/sharing/visit.py:_make_place
