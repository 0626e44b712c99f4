-- Makes the database what `create database` would, as far as this user may, so that a dump loads.
do $$
declare
    object record;
    public_oid oid := to_regnamespace('public');
begin
    for object in select extname from pg_extension where extname <> 'plpgsql' and pg_has_role(extowner, 'usage') loop
        execute format('drop extension if exists %I cascade', object.extname);
    end loop;
    for object in
        select 'event trigger' as kind, quote_ident(evtname) as name from pg_event_trigger
        union all select 'publication', quote_ident(pubname) from pg_publication
        union all select 'server', quote_ident(srvname) from pg_foreign_server
        union all select 'schema', quote_ident(nspname) from pg_namespace
            where nspname !~ '^(pg_|information_schema$|public$)'
    loop
        execute format('drop %s if exists %s cascade', object.kind, object.name);
    end loop;
    perform lo_unlink(oid) from pg_largeobject_metadata;
    execute format('alter database %I reset all', current_database());
    execute format('comment on database %I is null', current_database());

    -- A schema that is not ours, or that holds an extension which we could not make again, is only emptied.
    if exists (select from pg_namespace where oid = public_oid and not pg_has_role(nspowner, 'usage'))
        or exists (select from pg_extension where extnamespace = public_oid)
    then
        for object in
            select replace(what.type, 'statistics object', 'statistics') as kind, what.identity as name
            from pg_depend member, pg_identify_object(member.classid, member.objid, 0) what
            where member.refclassid = 'pg_namespace'::regclass and member.refobjid = public_oid
                and what.type not in ('extension', 'default acl')
                and not exists (
                    select from pg_depend part
                    where (part.classid, part.objid) = (member.classid, member.objid)
                        and part.objsubid = 0 and part.deptype in ('e', 'i'))
            order by member.objid desc
        loop
            execute format('drop %s if exists %s cascade', object.kind, object.name);
        end loop;
        return;
    end if;
    drop schema if exists public cascade;
    if current_setting('server_version_num')::int >= 150000 then
        create schema public authorization pg_database_owner;
        grant usage on schema public to public;
    else
        create schema public;
        grant all on schema public to public;
    end if;
    comment on schema public is 'standard public schema';
end $$;
