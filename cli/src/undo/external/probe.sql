-- The server's version, the database's size, its other connections, and a mark that stays the same
-- only if nothing has changed: no transaction of the whole server has written, and no sequence has moved.
-- Then whether we own it, and for each other database a mark that moves when it is written to.
select current_setting('server_version_num'), pg_database_size(current_database()),
    (select count(*) from pg_stat_activity
        where datname = current_database() and pid <> pg_backend_pid() and usesysid is not null),
    md5(concat_ws(' ',
        extract(epoch from pg_postmaster_start_time()),
        txid_current_snapshot(),
        (select string_agg(concat(schemaname, '.', sequencename, '=', last_value), ' '
            order by schemaname, sequencename) from pg_sequences))),
    (select pg_has_role(datdba, 'usage') from pg_database where datname = current_database()),
    (select jsonb_object_agg(datname, concat(datid, ' ', tup_inserted + tup_updated + tup_deleted))
        from pg_stat_database where datname <> current_database());
